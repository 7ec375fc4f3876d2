"""Which trainings an evaluation has yet to do, and how long they will take."""

import copy
import math
import tempfile
from collections.abc import Iterable

from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.estimate import start_seconds, worker_seconds
from cnl_ray.engine.step import Amounts
from cnl_ray.evaluation.trials import Arm, Data, Trials
from cnl_ray.files import Json, Location, without_secrets
from cnl_ray.preflight import model_sources
from cnl_ray.preflight.amounts import flops_a_sentence
from cnl_ray.progress import ProgressFile

_ARMS = ("gold", "silver", "mention_replacement")


def forecast(
    trials: Trials, gold: list[Sentence], held_out: int, silver: Data | Iterable[Sentence] | None, search: bool
) -> Json:
    """Writes nothing into the run. Without `silver` its arm counts as new, and so does every training of a search."""
    with tempfile.TemporaryDirectory() as elsewhere:
        naming = copy.copy(trials)
        naming.root = Location.parse(elsewhere)
        base = naming.stage(gold)
        extra = silver if silver is None or isinstance(silver, Data) else naming.stage_silver(silver)
    (step,), settings = trials.steps, trials.settings
    arms = [Arm(name, base, extra if name == "silver" else None) for name in _ARMS]
    folders = [trials.folder(arm, seed) for arm in arms for seed in trials.seeds]
    untrained = [trials.root / folder for folder in folders if not (trials.root / folder / "trained").exists()]
    shares = [1 - ProgressFile(folder / "checkpoint").share() for folder in untrained]
    searched = [1.0] * search * len(trials.seeds) * len({*settings.evaluation.keep_rates, settings.selection.keep_rate})
    workers = trials.workers_for(max(len(searched), len(shares)))
    flops = flops_a_sentence(gold, model_sources.described(trials.steps, settings, trials.space))
    one = worker_seconds(step, len(gold), Amounts(flops, dev=held_out), workers, trials.planner)
    seconds = sum(
        start_seconds(step) + one * sum(own) / len(own) * math.ceil(len(own) / workers.number)
        for own in (searched, shares)
        if own
    )
    return {
        "model": without_secrets(settings.evaluation.model),
        "steps": settings.evaluation.steps,
        "trainings": len(searched) + len(shares),
        "workers": workers._asdict(),
        "seconds": seconds,
        "rough_guess": bool(workers.gpus),
    }
