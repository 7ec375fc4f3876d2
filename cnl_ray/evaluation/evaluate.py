"""Did the silver data help? Trains model M with and without it, at equal optimiser steps."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from cnl_ray import formats
from cnl_ray.config import Settings, read_config, resolve, storable
from cnl_ray.core import metrics
from cnl_ray.core.errors import InputError
from cnl_ray.core.filters import text_key
from cnl_ray.core.near_copies import NearCopies
from cnl_ray.core.seeding import rng_for, sample_stream
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.verdict import LEAST_SEEDS, compare, units_of
from cnl_ray.engine import capacity, cluster, gpus
from cnl_ray.engine.connection import connected
from cnl_ray.engine.runner import Runner
from cnl_ray.evaluation.trials import UNKEYED, Arm, Data, Given, Trials
from cnl_ray.files import without_secrets
from cnl_ray.job import outputs
from cnl_ray.recipe import recipe
from cnl_ray.steps.fine_tuning import MOST_DEV_SENTENCES
from cnl_ray.steps.select import Candidates, kept
from cnl_ray.store import shards
from cnl_ray.store.run import Result, RunFolder, digest, finished_run

log = logging.getLogger(__name__)

_COMPARISONS = (
    *(("silver", "gold"), ("mention_replacement", "gold")),
    *(("silver", baseline) for baseline in ("mention_replacement", "tagger", "vote")),
)


def evaluate(path: str, test: str | None, given: Mapping[str, Any], search: bool, reselect: bool) -> dict[str, Any]:
    run = finished_run(path)
    stored = resolve(read_config(run.config))
    if foreign := [
        key for key in given if not key.startswith(("evaluation.", "resources.", "data.format", "data.skip_invalid"))
    ]:
        stored.changed(given)  # an unknown setting gets its own message
        raise InputError(f"{foreign[0]} is a setting of augment. Evaluate takes evaluation.* and resources.* only.")
    # The run may have been made on other hardware, so its resources do not carry over.
    settings = resolve({key: value for key, value in stored.flat().items() if "resources." not in key} | dict(given))
    held_out = _test_sentences(run, test, given.get("data.format"), settings.data.skip_invalid)
    gold, dev = (list(map(Sentence.from_row, shards.read_rows(run.gold, split))) for split in ("train", "dev"))
    if not sum(1 for _ in outputs.silver_sentences(run)):  # reads it all, so that a bad edit shows before any work
        raise InputError(f"{run.silver}: holds no sentence, so there is nothing to evaluate.")
    steps = settings.evaluation.steps_for(len(gold))
    if settings.evaluation.seeds < LEAST_SEEDS:
        log.warning(f"{run.root}: with fewer than {LEAST_SEEDS} seeds, no gain is credited.")

    with ExitStack() as stack:
        stack.enter_context(capacity.requested(settings.resources, stack.enter_context(connected())))
        cluster.check_storage(run.root)
        gpus.check(settings.resources)
        trials = Trials(settings.changed({"evaluation.steps": steps}), run.root, stack)
        stack.enter_context(run.claimed())
        report = run.report.read_json()
        found = _search_keep_rate(trials, gold, dev) if search else None
        if found and reselect:
            _reselect(run, stored, _at_rate(stored, found["best"]), trials)
            report["run"] |= {"keep_rate": found["best"], "count": None}
            outputs.save_report(run, outputs.refreshed_report(run, report["run"]))
        silver_digest, silver = digest(run.silver), trials.stage_silver(outputs.silver_sentences(run))
        gold += dev if settings.evaluation.with_dev else []
        choosing = [] if settings.evaluation.with_dev else sample_stream(dev, MOST_DEV_SENTENCES, rng_for("dev"))
        result = _compare_arms(trials, gold, silver, Given.all_of(run, stored), held_out, choosing) | {
            "test": without_secrets(test or str(stored.data.test)),
            "test_sentences": len(held_out),
            "test_in_train": _overlap(held_out, gold, "train"),
            "test_in_silver": _overlap(held_out, outputs.silver_sentences(run), "silver"),
            "test_near_silver": _near_overlap(held_out, outputs.silver_sentences(run)),
            "architecture": settings.evaluation.architecture,
            "model": without_secrets(settings.evaluation.model),
            "steps": steps,
            "seeds": trials.seeds,
            "with_dev": settings.evaluation.with_dev,
            "settings": _own_settings(trials.settings, stored),
            "silver_sentences": silver.drawn_from,
            "keep_rate_search": found,
        }
        run.record("evaluation", gold=run.manifest("gold")["fingerprint"], silver=silver_digest, result=result)
        outputs.save_report(run, outputs.refreshed_report(run, report["run"]) | {"evaluation": result})
        return result


def _own_settings(used: Settings, stored: Settings) -> dict[str, Any]:
    """What a later evaluation must repeat to find these arms, since the run's config does not hold it."""
    known, unkeyed = stored.flat(), {f"evaluation.{name}" for name in UNKEYED}
    return {
        key: storable(value)
        for key, value in used.flat().items()
        if key.startswith("evaluation.") and key not in unkeyed and value != known.get(key)
    }


def _test_sentences(run: RunFolder, test: str | None, format: str | None, skip_invalid: bool) -> list[Sentence]:
    rows = shards.read_rows(run.test)
    problems = formats.Problems(skip_invalid)
    sentences = list(formats.read(test, format, problems=problems) if test else map(Sentence.from_row, rows))
    if not sentences:
        raise InputError(f"{run.root}: the run was made without a test set. Give --test PATH.")
    if not any(sentence.entities for sentence in sentences):
        raise InputError(f"{test or run.root}: no test sentence has an entity, so nothing can be scored.")
    return sentences


def _overlap(test: Iterable[Sentence], training: Iterable[Sentence], name: str) -> int:
    keys = Counter(text_key(sentence.tokens) for sentence in test)
    if count := sum(keys.pop(text_key(sentence.tokens), 0) for sentence in training):
        log.warning(f"{count} test sentences also stand in the {name} data, which flatters the scores.")
    return count


def _near_overlap(test: Iterable[Sentence], silver: Iterable[Sentence]) -> int:
    originals = NearCopies(sentence.tokens for sentence in test)
    if count := len({index for sentence in silver for index in originals.copied(sentence.tokens)}):
        log.warning(f"{count} test sentences have a copy or a near copy in the silver data, which flatters the scores.")
    return count


def _compare_arms(
    trials: Trials, gold: list[Sentence], silver: Data, given: list[Given], test: list[Sentence], dev: list[Sentence]
) -> dict[str, Any]:
    """Without `dev`, which the arms may have learnt, the verdict chooses the best."""
    base, units = trials.stage(gold), units_of([sentence.doc_id for sentence in test])
    trained = (Arm("gold", base), Arm("silver", base, silver), Arm("mention_replacement", base))
    arms: dict[str, Arm | Given] = {arm.name: arm for arm in trained} | {arm.name: arm for arm in given}
    predicted, *on_dev = trials.predictions(arms, [trials.stage(each) for each in (test, dev) if each], True)
    counts = {name: np.stack([metrics.match_counts(test, one) for one in runs]) for name, runs in predicted.items()}
    comparisons = [
        {"arm": arm, "baseline": baseline, "difference": found[0], "interval": list(found[1]), "verdict": found[2]}
        for arm, baseline in _COMPARISONS
        if baseline in arms and (found := compare(counts[arm], counts[baseline], units))
    ]
    folders = {arm.name: f"{trials.folder(arm, trials.seeds[0])}/model" for arm in trained}
    folders |= {arm.name: "models" if arm is given[-1] else "models/tagger" for arm in given}
    dev_f1 = {name: metrics.score_seeds(dev, runs)["micro_f1"] for each in on_dev for name, runs in each.items()}
    by_verdict = "gold" if comparisons[0]["verdict"] == "hurts" else "silver"
    return {key: comparisons[0][key] for key in ("verdict", "difference", "interval")} | {
        "arms": {
            name: metrics.score_seeds(test, runs) | {"dev_micro_f1": dev_f1.get(name), "model": folders[name]}
            for name, runs in predicted.items()
        },
        "comparisons": comparisons,
        "best": max(dev_f1, key=dev_f1.__getitem__, default=by_verdict),
        "test_documents": None if units is None else int(units.max()) + 1,
    }


def _at_rate(settings: Settings, rate: float) -> Settings:
    return settings.changed({"selection.keep_rate": rate, "selection.count": 0})


def _search_keep_rate(trials: Trials, gold: list[Sentence], dev: list[Sentence]) -> dict[str, Any]:
    """Selects again from the scored candidates at each rate, and scores on dev."""
    settings, base, arms = trials.settings, trials.stage(gold), {}
    for rate in sorted({*settings.evaluation.keep_rates, settings.selection.keep_rate}):
        *_, step, _ = recipe(_at_rate(settings, rate))
        for folder in map(trials.space.folder, step.rows.values()):
            if not shards.list_shards(folder):
                raise InputError(f"{folder}: the finished candidates are gone. Run augment again to remake them.")
        rows = (row for table in Candidates(step, trials.space).judged() for row in kept(table).to_pylist())
        arms[rate] = Arm("silver", base, trials.stage_silver(map(Sentence.from_row, rows)))
    rates = []
    for rate, runs in trials.predictions(arms, [trials.stage(dev)], keep_models=False)[0].items():
        scores, extra = metrics.score_seeds(dev, runs), arms[rate].extra
        size = {"keep_rate": rate, "sentences": extra.drawn_from if extra else 0}
        rates.append(size | {name: scores[name] for name in ("micro_f1", "macro_f1")})
    return {"best": max(rates, key=lambda row: row["micro_f1"])["keep_rate"], "rates": rates}


def _reselect(run: RunFolder, stored: Settings, settings: Settings, trials: Trials) -> None:
    if settings == stored:
        return
    *earlier, candidates, silver = recipe(settings)
    hashes, results = {step.name: run.manifest(step.name).get("fingerprint", "") for step in earlier}, {}
    for step in (candidates, silver):
        hashes[step.name] = step.fingerprint(hashes, {})
        results[step.name] = Result(step.name, trials.space.folder(step), hashes[step.name])
    run.mark(complete=False)
    run.config.write_bytes(settings.to_toml().encode())
    Runner(run, trials.space, trials.planner, results)([candidates, silver], [candidates, silver])
    outputs.export(run, settings)
    run.mark(complete=True)
    log.info(f"{run.silver} now holds the selection at keep rate {settings.selection.keep_rate}.")
