"""Runs pieces of work on a Ray Data actor pool. Rows travel through shards; Ray carries only names and counts."""

import json
import logging
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ray
import ray.data
from tqdm import tqdm

from cnl_ray.config import ResourceSettings
from cnl_ray.core.errors import InputError, JobError
from cnl_ray.pipeline import cluster
from cnl_ray.pipeline.resources import Workers, largest_pool
from cnl_ray.pipeline.worker_errors import explained, worker_errors

_RESTARTS = 10
_QUEUE_FROM = 4  # pieces an actor
_GROW_FROM = 0.6  # of the pieces that the pool can hold
WORKER_RUNTIME = {
    "env_vars": {
        "TOKENIZERS_PARALLELISM": "false",
        "GOMP_SPINCOUNT": "30000",  # threads that spin for longer starve each other on a busy machine
        # By default glibc hands every large tensor back to the kernel, and the next one faults its pages in again.
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_ARENA_MAX": "1",
        "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    }
}


def worker_runtime(workers: Workers) -> dict[str, Any]:
    """Ray leaves every GPU visible to a worker that reserved none."""
    return {"env_vars": WORKER_RUNTIME["env_vars"] | ({} if workers.gpus else {"CUDA_VISIBLE_DEVICES": ""})}


class _Actor:
    def __init__(self, title: str, make_worker: Callable[[], Callable[[Any], Any]], threads: int) -> None:
        import torch

        torch.set_num_threads(threads)
        self.title, self.work = title, make_worker()

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[str]]:
        return {"outcome": [json.dumps(self._outcome(json.loads(piece))) for piece in batch["piece"]]}

    def _outcome(self, piece: Any) -> dict[str, Any]:
        try:
            return {"result": self.work(piece)}
        except Exception as error:  # raised from here, it would reach the driver without its cause
            traceback.print_exc()
            failure = explained(self.title, error)
            return {"failure": str(failure), "bad_input": isinstance(failure, InputError)}


def progress_bar(title: str, total: int | None, unit: str, initial: int = 0) -> tqdm:
    interval = 0.5 if sys.stderr.isatty() else 20  # a log gets a line now and then
    return tqdm(desc=title, total=total, initial=initial, unit=unit, mininterval=interval, file=sys.stderr, smoothing=0)


def map_on_pool(
    title: str,
    make_worker: Callable[[], Callable[[Any], Any]],
    pieces: Sequence[Any],
    workers: Workers,
    settings: ResourceSettings,
    unit: str = "shard",
) -> Iterator[Any]:
    """Each piece's result, in no fixed order. Pieces and results are JSON values; a piece may run twice."""
    if not pieces:
        return
    cluster.require_room(workers._replace(number=1), settings)
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    dataset = ray.data.from_items([{"piece": json.dumps(piece)} for piece in pieces], override_num_blocks=len(pieces))
    dataset.context.enable_progress_bars = False
    dataset.context.print_on_execution_start = False
    size = min(workers.number, len(pieces))
    # A queued piece hides the round trip to the driver, but of a few pieces the first actor to start would take two.
    held = 2 if len(pieces) >= _QUEUE_FROM * size else 1
    dataset.context.autoscaling_config.actor_pool_util_upscaling_threshold = _GROW_FROM * held
    # The pool may shrink to one actor when nodes go, and grow past the plan when they come.
    pool = ray.data.ActorPoolStrategy(
        min_size=1,
        initial_size=size,
        max_size=int(min(len(pieces), largest_pool(workers, settings))),
        max_tasks_in_flight_per_actor=held,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # Ray offers no other bound on restarts
        mapped = dataset.map_batches(
            _Actor,
            fn_constructor_args=(title, make_worker, int(workers.cpus)),
            batch_size=None,
            compute=pool,
            num_cpus=workers.cpus,
            num_gpus=workers.gpus,
            runtime_env=worker_runtime(workers),
            # A shard that kills every actor it meets must end the job. Retries cannot be the bound: they are
            # used up in the seconds before Ray sees that a node is gone.
            max_restarts=_RESTARTS,
        )
    with worker_errors(title), progress_bar(title, len(pieces), unit) as bar:
        for batch in mapped.iter_batches(batch_size=None, prefetch_batches=0):
            for outcome in map(json.loads, batch["outcome"]):
                if "failure" in outcome:
                    raise (InputError if outcome["bad_input"] else JobError)(outcome["failure"])
                bar.update()
                yield outcome["result"]


def run_as_task(title: str, function: Callable[..., Any], settings: ResourceSettings, *arguments: Any) -> Any:
    """Runs a barrier step on a worker, which keeps the driver's memory flat."""
    cluster.require_room(Workers(1, 1, 0), settings)
    with worker_errors(title):
        return ray.get(ray.remote(num_cpus=1, max_calls=1)(function).remote(*arguments))
