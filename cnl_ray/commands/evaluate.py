"""Did the silver data help? Trains model M with and without it, at equal optimiser steps."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from cnl_ray.config import Settings, Values, keys_in, resolve, storable, with_implied, without
from cnl_ray.core.eligibility import MOST_DEV_SENTENCES
from cnl_ray.core.errors import InputError
from cnl_ray.core.seeding import rng_for, sample_stream
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.verdict import LEAST_SEEDS
from cnl_ray.engine import capacity, cluster, gpus
from cnl_ray.engine.connection import connected
from cnl_ray.engine.processes import signs_of_life
from cnl_ray.evaluation import keep_rate
from cnl_ray.evaluation.arms import compare_arms
from cnl_ray.evaluation.forecast import forecast
from cnl_ray.evaluation.held_out import LeakFilter, apart_from, read_test, untouched_by
from cnl_ray.evaluation.trials import UNKEYED, Given, Trials
from cnl_ray.files import Json, without_secrets
from cnl_ray.outputs.export import follow_silver, silver_sentences
from cnl_ray.outputs.report import about_job, save_report
from cnl_ray.progress import how_long
from cnl_ray.recipe import recipe
from cnl_ray.run import shards
from cnl_ray.run.damage import require_whole
from cnl_ray.run.folder import RunFolder, digest, finished_run
from cnl_ray.steps.answered import Answered
from cnl_ray.steps.related import Related

log = logging.getLogger(__name__)
_OWN_KEYS = ("evaluation.", "resources.", "data.format", "data.skip_invalid")


def evaluate(
    path: str, test_path: str | None, given: Values, search: bool, reselect: bool, dry_run: bool = False
) -> Json:
    run = finished_run(path)
    stored = run.recorded().settings
    # The run may have been made on other hardware, so its resources do not carry over.
    settings = resolve({**without(stored.flat(), keys_in("resources")), **with_implied(given)})
    if foreign := [key for key in given if not key.startswith(_OWN_KEYS)]:
        raise InputError(f"{foreign[0]} is a setting of augment. Evaluate takes evaluation.* and resources.* only.")
    with run.repairable(), ExitStack() as stack:
        stack.enter_context(signs_of_life())
        own_models = _whole_models(run, stored)
        test = read_test(run, test_path, settings.data, settings.data.format if "data.format" in given else None)
        train, dev = (list(map(Sentence.from_row, shards.read_rows(run.gold, split))) for split in ("train", "dev"))
        gold = train + dev * settings.evaluation.with_dev
        scored = untouched_by(apart_from(test.sentences, gold), _taught(run, stored))
        dev = apart_from(dev, train, test.sentences)
        if not any(sentence.entities for sentence in scored):
            which = "that does not stand in train " * (len(scored) < len(test.sentences))
            raise InputError(f"{test.name}: no test sentence {which}has an entity, so nothing can be scored.")
        has_silver = sum(1 for _ in silver_sentences(run))  # reads it all, so that a bad edit shows before any work
        if not has_silver or not any(LeakFilter(test.sentences)(silver_sentences(run))):
            raise InputError(f"{run.silver}: holds no sentence, copies of test aside, so there is nothing to evaluate.")
        if settings.evaluation.seeds < LEAST_SEEDS:
            log.warning(f"{run.root}: with fewer than {LEAST_SEEDS} seeds, there is no verdict either way.")

        stack.enter_context(capacity.requested(settings.resources, stack.enter_context(connected())))
        cluster.check_storage(run.root)
        gpus.check(settings.resources, only_planning=dry_run)
        steps = settings.evaluation.steps_for(len(train))
        trials = Trials(settings.changed({"evaluation.steps": steps}), run.root, stack)
        choosing = [] if settings.evaluation.with_dev else sample_stream(dev, MOST_DEV_SENTENCES, rng_for("dev"))
        expected = partial(forecast, trials, gold, len(scored) + len(choosing))
        if dry_run:
            return expected(None if reselect else LeakFilter(test.sentences)(silver_sentences(run)), search)
        stack.enter_context(run.claimed())
        if search:
            _say(expected(None, search))
        found = keep_rate.search(trials, train, dev, test.sentences) if search else None
        if found and reselect:
            stored = keep_rate.reselect(run, found["best"], trials)
            save_report(run, about_job(run, stored))
        follow_silver(run, stored)
        leaks, silver_digest = LeakFilter(test.sentences), digest(run.silver)
        silver = trials.stage_silver(leaks(silver_sentences(run)))
        _say(expected(silver, False))
        result = compare_arms(trials, gold, silver, own_models, scored, choosing) | {
            "test": test.name,
            "test_sentences": len(scored),
            "test_in_train": len(test.sentences) - len(scored),
            **leaks.counts(),
            "architecture": settings.evaluation.architecture,
            "model": without_secrets(settings.evaluation.model),
            "steps": steps,
            "seeds": trials.seeds,
            "with_dev": settings.evaluation.with_dev,
            "settings": _own_settings(trials.settings, stored),
            "silver_sentences": silver.drawn_from,
            "keep_rate_search": found,
        }
        run.save_evaluation(result, silver_digest, trials.stage(test.sentences).file)
        save_report(run, about_job(run, stored))
        return result


def _say(expected: Json) -> None:
    if expected["trainings"]:
        log.info(f"Trainings to do: {expected['trainings']}. {how_long(expected['seconds'], expected['rough_guess'])}")


def _taught(run: RunFolder, stored: Settings) -> Iterator[Sentence]:
    """Those whose true labels the vote has met beside gold. The job kept only its own test set out of them."""
    folders = (step.folder_in(run.root) for step in recipe(stored) if isinstance(step, Answered | Related))
    return (Sentence(row["tokens"]) for folder in folders for row in shards.read_rows(folder, columns=["tokens"]))


def _whole_models(run: RunFolder, stored: Settings) -> list[Given]:
    """Damage shows now, and not after hours of training."""
    about_job(run, stored)
    require_whole(run.gold)
    for given in (models := Given.all_of(run, stored)):
        given.model.require_whole()
    return models


def _own_settings(used: Settings, stored: Settings) -> Json:
    """What a later evaluation must repeat to find these arms, since the run's config does not hold it."""
    known, unkeyed = stored.flat(), {f"evaluation.{name}" for name in UNKEYED}
    return {
        key: storable(value)
        for key, value in used.flat().items()
        if key.startswith("evaluation.") and key not in unkeyed and value != known[key]
    }
