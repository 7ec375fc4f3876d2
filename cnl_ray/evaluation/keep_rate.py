"""Other keep rates: comparing them on dev, and selecting the silver data anew at one."""

import logging

from cnl_ray.config import Settings
from cnl_ray.core import metrics
from cnl_ray.core.errors import InputError
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.runner import Runner
from cnl_ray.engine.step import the
from cnl_ray.evaluation.held_out import LeakFilter
from cnl_ray.evaluation.trials import Arm, Trials
from cnl_ray.files import Json
from cnl_ray.recipe import recipe
from cnl_ray.run import shards
from cnl_ray.run.folder import RunFolder, result_of
from cnl_ray.steps.select import Candidates, Silver, kept

log = logging.getLogger(__name__)


def search(trials: Trials, gold: list[Sentence], dev: list[Sentence], test: list[Sentence]) -> Json:
    """Selects again from the scored candidates at each rate, and scores on dev."""
    if not dev:
        raise InputError(f"{trials.root}: every dev sentence stands in train or test, so none can choose a keep rate.")
    settings, base, arms = trials.settings, trials.stage(gold), {}
    for rate in sorted({*settings.evaluation.keep_rates, settings.selection.keep_rate}):
        step = the(recipe(settings.changed(_at(rate))), Candidates)
        for folder in (earlier.folder_in(trials.root) for earlier in step.taken.values()):
            if not shards.list_shards(folder):
                raise InputError(f"{folder}: the finished candidates are gone. Run augment again to remake them.")
        rows = (row for table in step.started(trials.space).judged() for row in kept(table).to_pylist())
        arms[rate] = Arm("silver", base, trials.stage_silver(LeakFilter(test)(map(Sentence.from_row, rows))))
    rates = []
    for rate, runs in trials.predictions(arms, [trials.stage(dev)], keep_models=False)[0].items():
        scores, extra = metrics.score_seeds(dev, runs), arms[rate].extra
        size = {"keep_rate": rate, "sentences": extra.drawn_from if extra else 0}
        rates.append(size | {name: scores[name] for name in ("micro_f1", "macro_f1")})
    return {"best": max(rates, key=lambda row: row["micro_f1"])["keep_rate"], "rates": rates}


def reselect(run: RunFolder, rate: float, trials: Trials) -> Settings:
    """Returns the run's settings, in which that rate now counts as the user's choice."""
    stored, given = run.recorded()
    if (settings := stored.changed(_at(rate))) == stored:
        return stored
    steps = recipe(settings)
    again, results = [the(steps, Candidates), the(steps, Silver)], {}
    fingerprints = {step.name: run.manifest(step.name).get("fingerprint", "") for step in steps}
    for step in again:
        origin = step.origin(fingerprints, {}, {})
        results[step.name] = result_of(step.name, step.folder_in(run.root), origin, run.manifest(step.name))
        fingerprints[step.name] = results[step.name].fingerprint
    run.mark(complete=False)
    run.save_settings(settings, given.union(_at(rate)))
    Runner(run, trials.space, trials.planner, results)(again, again)
    run.mark(complete=True)
    log.info(f"{run.silver} now holds the selection at keep rate {rate}.")
    return settings


def _at(rate: float) -> dict[str, float]:
    return {"selection.keep_rate": rate, "selection.count": 0}
