"""Gathers every figure of a run in one pass over its rows."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

from cnl_ray.config import FORMAT_VERSION
from cnl_ray.core.seeding import rng_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.statistics import CorpusStatistics
from cnl_ray.files import Json
from cnl_ray.report.examples import Examples
from cnl_ray.report.fluency import Fluency
from cnl_ray.report.funnel import Funnel
from cnl_ray.report.wording import Wording, pair_variety

Part = TypeVar("Part")


def build_report(
    run: dict,
    gold: Iterable[dict],
    candidates: Iterable[Part],
    silver: Iterable[Part],
    read: Callable = iter,
    spread: Callable = map,
) -> dict:
    """The content of `report.json`, in flat memory.

    Candidates and silver come in parts, whose rows `read` gives. `spread` is a `map` that may count them elsewhere.
    """
    seed = run["seed"]

    gold_counts, gold_wording = CorpusStatistics(), Wording(rng_for(seed, "gold"))
    left_out: Counter[str] = Counter()
    for row in gold:
        sentence = Sentence.from_row(row)
        gold_counts.add(sentence)
        gold_wording.add(sentence)
        if row.get("left_out"):
            left_out[row["left_out"]] += 1

    funnel, fluency, examples = Funnel(), Fluency(), Examples(rng_for(seed, "examples"))
    for outcomes, scores, sample in spread(partial(_of_candidates, read, seed), enumerate(candidates)):
        funnel.merge(outcomes)
        fluency.merge(scores)
        examples.merge(sample)

    silver_counts, silver_wording = CorpusStatistics(), Wording(rng_for(seed, "silver"), reference=gold_wording)
    strategies: Counter[str] = Counter()
    for counts, wording, own in spread(partial(_of_silver, read, seed, gold_wording), enumerate(silver)):
        silver_counts.merge(counts)
        silver_wording.merge(wording)
        strategies += own

    return _finite(
        {
            "format_version": FORMAT_VERSION,
            "run": run,
            "gold": gold_counts.to_json() | gold_wording.to_json() | {"left_out": dict(sorted(left_out.items()))},
            "silver": silver_counts.to_json()
            | silver_wording.to_json()
            | {"strategies": dict(sorted(strategies.items()))},
            "pair_variety": pair_variety(gold_wording, silver_wording),
            "funnel": funnel.to_json(),
            "pass_rates": funnel.pass_rates(),
            "fluency": fluency.to_json(),
            "examples": examples.to_json(),
            "evaluation": None,
        }
    )


def _of_candidates(read: Callable, seed: int, part: tuple[int, object]) -> tuple[Funnel, Fluency, Examples]:
    funnel, fluency, examples = Funnel(), Fluency(), Examples(rng_for(seed, "examples", part[0]))
    for row in read(part[1]):
        funnel.add(row)
        fluency.add(row)
        examples.add(row)
    return funnel, fluency, examples


def _of_silver(
    read: Callable, seed: int, gold: Wording, part: tuple[int, object]
) -> tuple[CorpusStatistics, Wording, Counter[str]]:
    counts, wording, strategies = CorpusStatistics(), Wording(rng_for(seed, "silver", part[0]), gold), Counter[str]()
    for row in read(part[1]):
        sentence = Sentence.from_row(row)
        counts.add(sentence)
        wording.add(sentence)
        strategies[row.get("strategy") or "unknown"] += 1
    return counts, wording.detached(), strategies


def _finite(figures: Json) -> Json:
    return {key: _without_nan(value) for key, value in figures.items()}


def _without_nan(value: object) -> object:
    """A diverged training run scores NaN, which JSON cannot hold."""
    if isinstance(value, dict):
        return _finite(value)
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
