"""What a reader should know before trusting a run's figures."""

from collections.abc import Iterator

from cnl_ray.core.verdict import LEAST_SEEDS
from cnl_ray.report.formatting import count, percent, share

_NESTING_TOLERANCE = 0.75  # of gold's nested share
_NAMED_TYPES = 8


def cautions(report: dict) -> Iterator[str]:
    gold, silver, funnel = report["gold"], report["silver"], report["funnel"]
    if not silver["sentences"]:
        yield "This run has no silver sentences."
    if silver["sentences"] != funnel["kept"]:
        yield (
            f"The silver files were changed: the run kept {count(funnel['kept'])} and they hold "
            f"{count(silver['sentences'])}. The funnel and the examples show the run's own choice."
        )
    if silver["sentences"] and not silver["entities"]:
        yield "No silver sentence has an entity."
    elif silver["sentences"]:
        yield from _lost_labels(gold, silver)
    if errors := funnel["rejected"].get("error"):
        yield f"Candidates lost to an error: {count(errors)}. The examples show the messages."
    if skipped := report["run"].get("skipped_records"):
        yield f"Input records skipped as invalid: {count(skipped)}."
    if report["evaluation"]:
        yield from _weak_evidence(report["evaluation"], silver)


def _lost_labels(gold: dict, silver: dict) -> Iterator[str]:
    in_gold, in_silver = (share(corpus["nested_entities"], corpus["entities"]) or 0 for corpus in (gold, silver))
    if in_silver < _NESTING_TOLERANCE * in_gold:
        yield f"Silver is flatter than gold: {percent(in_silver)} of entities are nested, against {percent(in_gold)}."
    if missing := [name for name in gold["types"] if name not in silver["types"]]:
        more = f" and {len(missing) - _NAMED_TYPES} more" if len(missing) > _NAMED_TYPES else ""
        yield f"Gold types that silver lacks: {', '.join(missing[:_NAMED_TYPES])}{more}."


def _weak_evidence(evaluation: dict, silver: dict) -> Iterator[str]:
    if (left_out := evaluation["silver_left_out"]) is None:
        if leaks := evaluation["test_in_train"] + max(evaluation["test_in_silver"], evaluation["test_near_silver"]):
            yield f"Test sentences that were trained on flatter these scores: {count(leaks)}. Evaluate again."
    elif left_out or evaluation["test_in_train"]:
        yield (
            f"Left out of the evaluation: {count(evaluation['test_in_train'])} test sentences that stand in train, and "
            f"{count(left_out)} silver sentences that are copies or near copies of test. Give augment --test to keep "
            "such sentences out of the silver data."
        )
    if len(evaluation["seeds"]) < LEAST_SEEDS:
        yield f"A verdict needs {LEAST_SEEDS} seeds, and the evaluation used {len(evaluation['seeds'])}."
    if evaluation["silver_sentences"] + (left_out or 0) != silver["sentences"]:
        yield (
            f"The evaluation read other silver data than this page describes: "
            f"{count(evaluation['silver_sentences'])} sentences against {count(silver['sentences'])}."
        )
