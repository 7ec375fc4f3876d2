"""What the streams and the trainings share: their workers' environment, a progress bar and a thread."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from tqdm import tqdm

from cnl_ray.engine.resources import Workers

WORKER_ENVIRONMENT = {
    "TOKENIZERS_PARALLELISM": "false",
    "GOMP_SPINCOUNT": "30000",  # threads that spin for longer starve each other on a busy machine
    # By default glibc hands every large tensor back to the kernel, and the next one faults its pages in again.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # transparent huge pages, where the kernel gives them only on request
}


def worker_runtime(workers: Workers) -> dict[str, Any]:
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(int(workers.cpus)))
    hidden = {} if workers.gpus else {"CUDA_VISIBLE_DEVICES": ""}  # Ray shows every GPU to one that reserved none
    tuned = {name: os.environ.get(name, value) for name, value in WORKER_ENVIRONMENT.items()}  # the user's own stay
    return {"env_vars": tuned | threads | hidden}


def progress_bar(title: str, total: int | None, unit: str) -> tqdm:
    interval = 0.5 if sys.stderr.isatty() else 20  # a log gets a line now and then
    return tqdm(desc=title, total=total, unit=unit, mininterval=interval, file=sys.stderr, smoothing=0)


def in_background(function: Callable[[], Any]) -> Future[Any]:
    """On a thread that does not keep an interrupted job alive."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
