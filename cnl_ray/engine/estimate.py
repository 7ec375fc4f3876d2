"""How long steps will take: the work that they declare, over the speed of this machine's matrix products."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cnl_ray.config import FineTuneSettings, OptimiserSettings, RecogniserSettings
from cnl_ray.core.eligibility import MOST_DEV_SENTENCES
from cnl_ray.engine import forking
from cnl_ray.engine.graph import batches
from cnl_ray.engine.memory import memory_folder
from cnl_ray.engine.resources import Planner, Pool, Workers
from cnl_ray.engine.step import Amounts, Barrier, Map, Pieces, Source, Step, Training
from cnl_ray.engine.workspace import Workspace
from cnl_ray.progress import ProgressFile
from cnl_ray.run.folder import GOLD, Result, RunFolder
from cnl_ray.run.shards import list_shards, shard_size

# To calibrate these, compare `seconds` with `estimated_seconds` among the steps in a quiet run's report.json.
_ROUNDED_PASSES, _ADAPTER_PASSES, _FULL_PASSES = 2.3, 3.0, 4.5  # a sentence's training, in forward passes
_DECODING_PASSES = 2.0  # the same for writing it, a token at a time
_THREAD_GAIN = 0.6  # n threads do the work of n to this power
_GPU_FLOPS = 8e12  # a worker's, on batches as small as ours; not measured
_ROW_SECONDS = 2e-4  # beside its models
_START_SECONDS = {Training: 12.0, Pieces: 4.0, Map: 4.0, Barrier: 1.0}  # with loading and saving models
_IMPORT_SECONDS = 9.0  # more for each pool, where workers are no forks
_TRUSTED_SECONDS = 120  # once so much is done, the job's own pace counts as much as the estimate


class Estimate(NamedTuple):
    steps: Mapping[str, float] = {}  # seconds
    batches: Mapping[str, float] = {}  # by the name of each one's first step
    is_guess: bool = False

    @property
    def seconds(self) -> float:
        return sum(self.batches.values())


@dataclass
class Countdown:
    """Follows the pace that the job really has."""

    estimate: Estimate
    started: float = field(default_factory=time.monotonic)
    done: float = 0.0

    def begin(self, batch: Sequence[Step]) -> float:
        """The whole job's seconds from here."""
        pace = (time.monotonic() - self.started + _TRUSTED_SECONDS) / (self.done + _TRUSTED_SECONDS)
        left = self.estimate.seconds - self.done
        self.done += self.estimate.batches.get(batch[0].name, 0)
        return pace * left


def estimate(steps: Sequence[Step], left: Mapping[Step, float], planner: Planner, amounts: Amounts) -> Estimate:
    """`left` has the share of each waiting step that is still to do."""
    rows, pieces, given = dict[Step, float](), dict[Step, int](), dict[Step, float]()
    for step in steps:
        given[step] = sum(rows[earlier] for earlier in step.taken.values())
        rows[step] = step.work(given[step], amounts).rows
        count = max(1, round(rows[step]))
        own = len(step.pieces()) if isinstance(step, Pieces) else count / shard_size(count, amounts.shard_size)
        taken = sum(pieces[earlier] for earlier in step.taken.values())
        pieces[step] = taken if isinstance(step, Map) else math.ceil(own or 1)

    def busy(step: Step, workers: Workers) -> float:
        seconds = left[step] * worker_seconds(step, given[step], amounts, workers, planner)
        if not isinstance(step, Map | Pieces):
            return seconds / workers.number
        return seconds * math.ceil(pieces[step] / workers.number) / (pieces[step] if isinstance(step, Map) else 1)

    each, together, is_guess = dict[str, float](), dict[str, float](), False
    for batch in batches(steps):
        if not (waiting := [step for step in batch if step in left]):
            continue
        pools = [Pool(batch, Workers(1, 1, 0))]
        if not isinstance(batch[0], Source | Barrier):
            pools = planner.pools(planner.first_nodes, batch if batch[0].trains else waiting)
        times = []
        for held, workers in pools:
            seconds = {step: busy(step, workers) for step in held if step in left and not step.brought}
            each |= {step.name: own + start_seconds(step) / len(seconds) for step, own in seconds.items()}
            times.append(sum(each[step.name] for step in seconds))
            is_guess |= bool(workers.gpus and seconds)
        wanted = sum(workers.number * workers.cpus for _, workers in pools)
        in_turn = batch[0].trains and wanted > sum(node.cpus for node in planner.first_nodes)
        together[batch[0].name] = sum(times) if in_turn else max(times)
        if not batch[0].trains and (total := sum(times)):  # as the report shares a stream's time out
            each |= {step.name: each[step.name] * max(times) / total for step in waiting}
    return Estimate(each, together, is_guess)


def start_seconds(step: Step) -> float:
    own = next((seconds for kind, seconds in _START_SECONDS.items() if isinstance(step, kind)), 0)
    return own + _IMPORT_SECONDS * bool(step.needed_models and not forking.servers)


def worker_seconds(step: Step, rows: float, amounts: Amounts, workers: Workers, planner: Planner) -> float:
    """Of one worker for all these rows; with `Pieces`, for one piece."""
    work = step.work(rows, amounts)
    passes = rows if work.passes is None else work.passes
    seconds = work.seconds + _ROW_SECONDS * max(rows, work.rows)
    if not step.needed_models:
        return seconds
    from cnl_ray.models.adapters import rounding_pays  # these import torch
    from cnl_ray.models.speed import core_flops

    members = [(step, 1), *((read, _models_in(read)) for read in step.reads if read.trains and not step.trains)]
    flops = sum(count * amounts.flops[role] for holder, count in members for role in holder.models)
    precision = planner.training.precision if step.trains else "auto"
    speed = _GPU_FLOPS if workers.gpus else core_flops(precision) * workers.cpus**_THREAD_GAIN
    learning = _learning(step, rows, amounts, is_rounded=not workers.gpus and rounding_pays(precision))
    return seconds + flops * (learning or passes + _DECODING_PASSES * work.decoded) / speed


def _models_in(training: Step) -> int:
    return max(1, len(training.pieces())) if isinstance(training, Pieces) else 1


def _learning(step: Step, rows: float, amounts: Amounts, is_rounded: bool) -> float:
    """Forward passes of a sentence, by the optimiser's settings among a training's options."""
    own = next((each for each in step.options.values() if isinstance(each, OptimiserSettings)), None)
    rows += (amounts.sentences - amounts.sources) * (GOLD in step.taken)  # those without an entity too
    with_adapters = _ROUNDED_PASSES if is_rounded else _ADAPTER_PASSES
    passes = with_adapters if getattr(own, "adapter_rank", 0) else _FULL_PASSES
    if step.trains and isinstance(own, FineTuneSettings):
        return own.epochs * (passes * min(rows, own.max_sentences) + min(amounts.dev, MOST_DEV_SENTENCES))
    if step.trains and isinstance(own, RecogniserSettings):
        return passes * own.steps_for(round(rows)) * own.batch_size + amounts.dev * (not step.taken)  # an arm labels it
    return 0


def share_left(step: Step, result: Result, run: RunFolder, space: Workspace, amounts: Amounts) -> float:
    """Less the shards that are made or remembered, and the steps that a training has taken."""
    is_begun = run.manifest(step.name).get("fingerprint") == result.fingerprint
    if isinstance(step, Map):
        done = max(len(list_shards(result.folder)) * is_begun, len(memory_folder(run.root, result).files()))
        return max(0, 1 - done / max(1, _shards_for(step, run, amounts)))
    if not is_begun or not step.trains:
        return 1
    if isinstance(step, Pieces):
        unsaved = [piece for piece in step.pieces() if not (result.folder / str(piece)).exists()]
        return sum(1 - ProgressFile(step.scratch_of(piece, space)).share() for piece in unsaved) / _models_in(step)
    return 1 - ProgressFile(space.scratch(step.name)).share()


def _shards_for(step: Step, run: RunFolder, amounts: Amounts) -> float:
    if isinstance(step, Map):
        return sum(_shards_for(earlier, run, amounts) for earlier in step.taken.values())
    if step.name == GOLD and run.manifest(GOLD).get("rows") != amounts.sentences + amounts.dev:
        return math.inf  # a grown corpus is cut into other shards, of which none is remembered
    return len(list_shards(step.folder_in(run.root), "train"))
