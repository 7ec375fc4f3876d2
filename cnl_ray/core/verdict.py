"""Whether one arm beats another: a Student-t interval over test documents and seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from cnl_ray.core.metrics import f1

LEAST_SEEDS = 3  # for a verdict either way
_MOST_SEEDS = 10  # that are worth their trainings
_LEAST_UNITS = 5  # fewer say too little about their spread
_ASSUMED_LENGTH = 100  # sentences of a document without an id, as in a chapter of a novel
_ASSUMED_SPREAD = 2.5  # points by which a gain varies between documents, where the test set cannot show it


class Comparison(NamedTuple):
    difference: float
    interval: tuple[float, float]
    verdict: str


class Margins(NamedTuple):
    """Half the interval, were this its only cause. The two add up as squares."""

    seeds: float
    test: float


class _Variance(NamedTuple):
    value: float
    freedom: float  # its degrees of freedom


def units_of(documents: Sequence[str | None]) -> np.ndarray | None:
    """Each sentence's document as a number, where every sentence names one."""
    numbers: dict[str | None, int] = {}
    units = [numbers.setdefault(name, len(numbers)) for name in documents]
    return np.array(units) if units and all(documents) else None


def compare(arm: np.ndarray, baseline: np.ndarray, units: np.ndarray | None = None) -> Comparison:
    """Both are `match_counts` stacked by seed: [seeds, sentences, 3]. The interval is 95%, in micro F1 points.

    A baseline that is one model has one seed, and the verdict is then on that very model.
    """
    difference = float(f1(arm.sum(axis=1)).mean() - f1(baseline.sum(axis=1)).mean())
    margin = float(np.hypot(*margins(arm, baseline, units)))
    is_clear = abs(difference) > margin and len(arm) >= LEAST_SEEDS
    verdict = "no clear effect" if not is_clear else "helps" if difference > 0 else "hurts"
    return Comparison(difference, (difference - margin, difference + margin), verdict)


def margins(arm: np.ndarray, baseline: np.ndarray, units: np.ndarray | None = None) -> Margins:
    scores = [f1(counts.sum(axis=1)) for counts in (arm, baseline)]
    # Each arm's own spread: three paired differences agree by chance too often.
    by_seeds = [_Variance(each.var(ddof=1) / len(each), len(each) - 1) for each in scores if len(each) > 1]
    # Each with its own quantile: seeds that happen to agree must not borrow the documents' degrees of freedom.
    return Margins(_margin(by_seeds), _margin(_by_documents(arm, baseline, units)))


def seeds_to_settle(gain: float, found: Margins, seeds: int) -> int | None:
    """How many seeds would show this gain, if the spreads stayed; None where no affordable number would."""

    def shrunk(more: int) -> float:
        return float(found.seeds * np.sqrt(seeds / more) * stdtrit(2 * more - 2, 0.975) / stdtrit(2 * seeds - 2, 0.975))

    # One seed more would only invite trying until chance gives a verdict.
    return next((more for more in range(seeds + 2, _MOST_SEEDS + 1) if np.hypot(shrunk(more), found.test) < gain), None)


def _by_documents(arm: np.ndarray, baseline: np.ndarray, units: np.ndarray | None) -> list[_Variance]:
    """Sentences of a document err together. Where documents are unnamed or few, blocks of neighbours stand in."""
    sentences = arm.shape[1]
    documents = max(sentences / _ASSUMED_LENGTH, 1) if units is None else _effective_count(units)
    if units is not None and documents >= _LEAST_UNITS:
        return [_jackknife(arm, baseline, units)]
    places = np.arange(sentences) if units is None else units.argsort(kind="stable").argsort()
    blocks = places * min(max(int(documents), _LEAST_UNITS), sentences) // sentences
    return [_jackknife(arm, baseline, blocks), _Variance(_ASSUMED_SPREAD**2 / documents, np.inf)]


def _jackknife(arm: np.ndarray, baseline: np.ndarray, units: np.ndarray) -> _Variance:
    """Of the difference, from how it moves when each unit in turn is left out."""

    def without_each(counts: np.ndarray) -> np.ndarray:
        by_unit = np.zeros((units.max() + 1, len(counts), 3))
        np.add.at(by_unit, units, counts.swapaxes(0, 1))
        return np.asarray(f1(by_unit.sum(axis=0) - by_unit).mean(axis=1))

    differences = without_each(arm) - without_each(baseline)
    return _Variance(differences.var() * (len(differences) - 1), max(_effective_count(units) - 1, 1))


def _effective_count(units: np.ndarray) -> float:
    """How many units of equal length would tell as much."""
    return float(len(units) ** 2 / (np.bincount(units) ** 2).sum())


def _margin(parts: Sequence[_Variance]) -> float:
    """Half the interval, with Welch and Satterthwaite's degrees of freedom."""
    if not (total := sum(part.value for part in parts)):
        return 0.0
    inverse_freedom = sum((part.value / total) ** 2 / part.freedom for part in parts)
    return float(stdtrit(1 / max(inverse_freedom, 1e-9), 0.975) * np.sqrt(total))
