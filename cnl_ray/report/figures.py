"""Gathers every figure of a run in one pass over its rows."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

from cnl_ray.config import FORMAT_VERSION
from cnl_ray.core.seeding import rng_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.statistics import CorpusStatistics
from cnl_ray.report.examples import Examples
from cnl_ray.report.fluency import Fluency
from cnl_ray.report.funnel import Funnel
from cnl_ray.report.wording import Wording, pair_variety


def build_report(run: dict, gold: Iterable[dict], candidates: Iterable[dict], silver: Iterable[dict]) -> dict:
    """The content of `report.json`. Reads each iterable once, in this order, in flat memory."""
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
    for row in candidates:
        funnel.add(row)
        fluency.add(row)
        examples.add(row)

    silver_counts, silver_wording = CorpusStatistics(), Wording(rng_for(seed, "silver"), reference=gold_wording)
    strategies: Counter[str] = Counter()
    for row in silver:
        sentence = Sentence.from_row(row)
        silver_counts.add(sentence)
        silver_wording.add(sentence)
        strategies[row.get("strategy") or "unknown"] += 1

    return _without_nan(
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


def _without_nan(value: Any) -> Any:
    """A diverged training run scores NaN, which JSON cannot hold."""
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
