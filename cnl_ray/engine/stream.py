"""Steps as one Ray Data stream: each shard is a block, which travels through an actor pool for each group of steps."""

import gc
import json
import logging
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa
import ray.data

from cnl_ray.core.errors import InputError, JobError
from cnl_ray.engine import capacity, cluster
from cnl_ray.engine.processes import progress_bar, worker_runtime
from cnl_ray.engine.ray_internals import stoppable
from cnl_ray.engine.resources import Planner, Pool, largest_pool, room
from cnl_ray.engine.step import Pieces, Step
from cnl_ray.engine.worker import Receipt, Worker, handled
from cnl_ray.engine.worker_errors import worker_errors
from cnl_ray.engine.workspace import Workspace
from cnl_ray.files import Location
from cnl_ray.progress import ProgressFile
from cnl_ray.run import shards

log = logging.getLogger(__name__)

_RESTARTS = 10
_QUEUE_FROM = 4  # pieces an actor
_GROW_FROM = 0.6  # of the pieces that a pool can hold
_WATCH_SECONDS = 3
_FREEING_SECONDS = 10  # for the last step's workers to end
_OBJECTS_A_COLLECTION = 50_000  # at Python's 700, the collector takes a seventh of the time that importing torch does
_REPLAN_GROWTH = 1.5  # times the actors; a new plan loads every model again


def stream(
    steps: Sequence[Step],
    pieces: Sequence[object],
    space: Workspace,
    planner: Planner,
    worker: Callable[..., Worker] = Worker,
    only: Pool | None = None,
) -> list[Receipt]:
    """Takes each piece through the steps: a shard's path in the run, or for `Pieces` any JSON value.

    With `only`, that pool is the plan, and does not grow.
    """
    if not pieces:
        return []
    planner = replace(planner, first_nodes=planner.first_nodes or cluster.nodes())
    receipts: dict[int, Receipt] = {}
    title = " → ".join(step.title for step in steps)
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    first = steps[0]
    unit = "model" if isinstance(first, Pieces) else "shard"
    long = [i for i, piece in enumerate(pieces) if isinstance(first, Pieces) and not first.is_brief(piece, space)]
    counted = long or range(len(pieces))

    def done() -> float:
        """With the finished part of each training that is under way."""
        if not isinstance(first, Pieces):
            return len(receipts)
        shares = (1 if i in receipts else ProgressFile(first.scratch_of(pieces[i], space)).share() for i in counted)
        return round(sum(shares), 2)

    with worker_errors(title), progress_bar(title, len(counted), unit, done()) as bar:
        while waiting := [{"index": i, "piece": p, "done": {}} for i, p in enumerate(pieces) if i not in receipts]:
            pools = _pools_with_room(steps, planner, only)
            most = only.workers.number if only else largest_pool(pools[0].workers, planner.asked)
            dataset = _dataset(waiting, pools, space, most, worker)
            with stoppable(dataset, partial(_collect, receipts)) as reading:
                while not wait([reading], _WATCH_SECONDS).done and _still_fit(pools, planner, steps):
                    bar.update(max(0, done() - bar.n))
                if reading.done():
                    reading.result()
                    bar.update(len(counted) - bar.n)
                    break
            log.info(f"{title}: the cluster's nodes have changed, so its workers are planned again.")
    return list(receipts.values())


def if_threaded(pool: Pool) -> Pool | None:
    """As `only`. On a busy cluster, small trainings rather take single cores as those come free."""
    return pool if pool.workers.cpus > 1 and capacity.has_room([pool.workers], _FREEING_SECONDS) else None


def _pools_with_room(steps: Sequence[Step], planner: Planner, only: Pool | None = None) -> list[Pool]:
    """Waits for a node like those that the job began with. Separate pools need all their room at once."""
    fused = only or planner.fused(planner.first_nodes, steps)
    capacity.require_room(fused.workers._replace(number=1), planner.asked)
    with suppress(InputError):  # too few nodes are left for `resources.actors`
        if only or steps[0].trains:
            return [only or planner.fused(cluster.nodes(), steps)]
        pools = planner.pools(cluster.nodes(), steps)
        if len(pools) == 1 or capacity.has_room([pool.workers for pool in pools], _WATCH_SECONDS):
            return pools
    return [fused]


def _collect(receipts: dict[int, Receipt], dataset: ray.data.Dataset) -> None:
    for block in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        for receipt in map(json.loads, block["receipt"].to_pylist()):
            if "failure" in receipt:
                raise (InputError if receipt["bad_input"] else JobError)(receipt["failure"])
            receipts[receipt["index"]] = receipt


def _still_fit(pools: Sequence[Pool], planner: Planner, steps: Sequence[Step]) -> bool:
    """A lone pool shrinks and grows by itself. Of several, one that lost its actors would starve the others."""
    if len(pools) == 1:
        return room(cluster.nodes(), pools[0].workers.cpus, pools[0].workers.gpus) > 0
    with suppress(InputError):
        now, planned = (sum(pool.workers.number for pool in p) for p in (planner.pools(cluster.nodes(), steps), pools))
        return planned <= now < _REPLAN_GROWTH * planned
    return False


def _dataset(
    receipts: Sequence[Receipt],
    pools: Sequence[Pool],
    space: Workspace,
    most_alone: float,
    worker: Callable[..., Worker],
) -> ray.data.Dataset:
    count, actors = len(receipts), sum(pool.workers.number for pool in pools)
    dataset = ray.data.from_items([{"receipt": json.dumps(each)} for each in receipts], override_num_blocks=count)
    dataset.context.enable_progress_bars = dataset.context.print_on_execution_start = False
    dataset.context.target_max_block_size = None  # a shard is never split
    dataset.context.execution_no_progress_timeout_s = -1  # one piece may be a training of hours
    # A queued piece hides the round trip to the driver, but of a few pieces the first actor to start would take two.
    held = 2 if count >= _QUEUE_FROM * actors else 1
    dataset.context.autoscaling_config.actor_pool_util_upscaling_threshold = _GROW_FROM * held
    # The first pool reads for itself. Ray would end a reading task's process between shards, and start another.
    source = None if isinstance(pools[0].steps[0], Pieces) else space.root
    for pool in pools:
        size = min(pool.workers.number, count)
        least, most = (1, int(min(count, most_alone))) if len(pools) == 1 else (size, size)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # Ray has no other bound on restarts
            dataset = dataset.map_batches(
                _Actor,
                fn_constructor_args=(pool.name, partial(worker, pool.steps, space), pool is pools[-1]),
                fn_constructor_kwargs={"source": source if pool is pools[0] else None},
                compute=ray.data.ActorPoolStrategy(
                    min_size=least, initial_size=size, max_size=most, max_tasks_in_flight_per_actor=held
                ),
                num_cpus=pool.workers.cpus,
                num_gpus=pool.workers.gpus,
                runtime_env=worker_runtime(pool.workers),
                # A shard that kills every actor it meets must end the job. Retries cannot be the bound: they are
                # used up in the seconds before Ray sees that a node is gone.
                max_restarts=_RESTARTS,
                batch_size=None,
                batch_format="pyarrow",
            )
    return dataset


def _read(source: Location, _rows: pa.Table, receipt: Receipt) -> pa.Table:
    return shards.read_table(source / receipt["piece"])


class _Actor:
    def __init__(self, title: str, make_worker: Callable[[], Worker], is_last: bool, source: Location | None) -> None:
        gc.set_threshold(_OBJECTS_A_COLLECTION)
        self.title, self.worker, self.is_last, self.source = title, make_worker(), is_last, source

    def __call__(self, block: pa.Table) -> pa.Table:
        if self.source:
            block = handled("read", partial(_read, self.source), block)
        block = handled(self.title, self.worker, block)
        return pa.table({"receipt": block["receipt"][-1:].to_pylist()}) if self.is_last else block
