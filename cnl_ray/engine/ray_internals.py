"""All that reaches into Ray's private parts, for want of a public way. Each has a test in test_ray_internals.py."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

from ray._private import ray_constants, worker

from cnl_ray.engine.processes import environment, in_background

WRAPPED_ERRORS = ("controller_failure", "health_check_failure", "cause", "_base_exc")  # attributes that hold a cause
_ray_print = worker.print_to_stdstream


def keep_to_this_machine() -> None:
    """Ray reads the variables for these once, when it is imported."""
    ray_constants.ENABLE_RAY_CLUSTER = ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False


@contextmanager
def quiet_driver() -> Iterator[None]:
    """Around `ray.init`. Ray's core prints a false alarm for every Ray Data pool; the others keep their logs."""
    connect, level = worker.connect, {"RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")}
    worker.connect, worker.print_to_stdstream = environment(level)(connect), _print_to_standard_error
    try:
        yield
    finally:
        worker.connect = connect


def _print_to_standard_error(data: dict[str, object], *arguments: object, **options: object) -> None:
    """Ray tells of a dead worker on standard output, which is for results."""
    _ray_print(data | {"is_err": True}, *arguments, **options)


@contextmanager
def stoppable(dataset: Any, read: Callable[[Any], None]) -> Iterator[Future[None]]:
    """Reads on a thread, and stops the stream at the end. Ray names its executor only after the first block."""
    create, executors = dataset._create_executor, []

    def noted(*arguments: object, **options: object) -> object:
        executors.append(create(*arguments, **options))
        return executors[-1]

    dataset._create_executor = noted
    reading = in_background(partial(read, dataset))
    try:
        yield reading
        while not reading.done() and not (executors and executors[-1]._execution_started):
            wait([reading], 0.1)  # until then it ignores a shutdown, and would go on to hold its actors
    finally:
        for executor in executors:
            executor.shutdown(force=True)
