"""Whether one arm beats another: a paired bootstrap over test documents and seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cnl_ray.core.metrics import f1

LEAST_SEEDS = 3  # for a gain to be credited
_LEAST_DOCUMENTS = 5  # of fewer, the draws are too few to give an interval
_RESAMPLES = 2000


class Comparison(NamedTuple):
    difference: float
    interval: tuple[float, float]
    verdict: str


def units_of(documents: Sequence[str | None]) -> np.ndarray | None:
    """Each sentence's document as a number, where there are enough to draw. A sentence without one stands alone."""
    numbers: dict[object, int] = {}
    units = [numbers.setdefault(name or place, len(numbers)) for place, name in enumerate(documents)]
    return np.array(units) if any(documents) and len(numbers) >= _LEAST_DOCUMENTS else None


def compare(arm: np.ndarray, baseline: np.ndarray, units: np.ndarray | None = None) -> Comparison:
    """Both are `match_counts` stacked by seed: [seeds, sentences, 3]; a baseline that is one model has one seed.

    The interval is 95%, in micro F1 points. Sentences of one unit are drawn together, since they err together.
    """
    seeds, sentences, _ = arm.shape
    units = np.arange(sentences) if units is None else units
    count, rng = int(units.max()) + 1, np.random.default_rng(0)
    both = np.stack(np.broadcast_arrays(arm, baseline)).astype(np.float64)
    difference, draws = float(np.subtract(*f1(both.sum(axis=2))).mean()), np.empty(_RESAMPLES)
    for draw in range(_RESAMPLES):
        times_drawn = np.bincount(rng.integers(count, size=count), minlength=count)[units]
        by_seed = np.subtract(*f1(times_drawn @ both))
        by_units, by_seeds = by_seed.mean() - difference, rng.choice(by_seed, size=seeds).mean() - by_seed.mean()
        draws[draw] = difference + _widening(count) * by_units + _widening(seeds) * by_seeds
    low, high = (float(bound) for bound in np.quantile(draws, [0.025, 0.975]))
    verdict = "helps" if low > 0 and seeds >= LEAST_SEEDS else "hurts" if high < 0 else "no clear effect"
    return Comparison(difference, (low, high), verdict)


def _widening(count: int) -> float:
    """Resampling n things understates their variance by (n - 1) / n, which matters for seeds and for documents."""
    return float(np.sqrt(count / max(count - 1, 1)))
