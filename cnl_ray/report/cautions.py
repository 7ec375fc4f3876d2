"""What a reader should know before trusting a run's figures."""

from collections.abc import Iterator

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
    if silver["sentences"]:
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
    for key, data in (("test_in_train", "training"), ("test_in_silver", "silver")):
        if evaluation[key]:
            yield (
                f"Test sentences that also stand in the {data} data: {count(evaluation[key])} of "
                f"{count(evaluation['test_sentences'])}. They flatter the scores."
            )
    if (near := evaluation.get("test_near_silver", 0)) > evaluation["test_in_silver"]:
        yield f"Test sentences with a copy or a near copy in the silver data: {count(near)}. They flatter the scores."
    if len(evaluation["seeds"]) == 1:
        yield "The evaluation used one seed, so its intervals leave out the luck of training."
    if evaluation["silver_sentences"] != silver["sentences"]:
        yield (
            f"The evaluation read other silver data than this page describes: "
            f"{count(evaluation['silver_sentences'])} sentences against {count(silver['sentences'])}."
        )
