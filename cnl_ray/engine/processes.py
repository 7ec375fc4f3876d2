"""What the streams and the trainings share: their workers' environment, a progress bar and a thread."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TypeVar
from weakref import WeakSet

from tqdm import tqdm

from cnl_ray.engine import forking
from cnl_ray.engine.resources import Workers
from cnl_ray.files import Json

log = logging.getLogger(__name__)

Result = TypeVar("Result")
_PULSE_SECONDS = 25
_bars: WeakSet[tqdm] = WeakSet()
WORKER_ENVIRONMENT = {
    "TOKENIZERS_PARALLELISM": "false",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "DISABLE_SAFETENSORS_CONVERSION": "1",  # else transformers asks a service to convert a hub model's .bin weights
    "GOMP_SPINCOUNT": "3000",  # on a busy machine threads share a core, where 30,000 spins double a step's time
    # By default glibc hands every large tensor back to the kernel, and the next one faults its pages in again.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # transparent huge pages, where the kernel gives them only on request
    # torch and oneDNN each keep the kernels of a thousand shapes, which grow by a gigabyte and save no time.
    "LRU_CACHE_CAPACITY": "64",
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64",
}


def worker_environment(workers: Workers) -> dict[str, str]:
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(int(workers.cpus)))
    hidden = {} if workers.gpus else {"CUDA_VISIBLE_DEVICES": ""}  # Ray shows every GPU to one that reserved none
    tuned = {name: os.environ.get(name, value) for name, value in WORKER_ENVIRONMENT.items()}  # the user's own stay
    return tuned | threads | hidden


def worker_runtime(workers: Workers) -> Json:
    forking.start()
    return {"env_vars": worker_environment(workers)} | forking.runtime("models")


@contextmanager
def environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def progress_bar(title: str, total: int | None, unit: str, restored: float = 0) -> tqdm:
    """An update by 0 shows it again, so that a long piece of work gives a sign of life."""
    interval = 0.5 if sys.stderr.isatty() else 20  # a log gets a line now and then
    layout = "{desc}: {percentage:3.0f}%|{bar}| {n:.6g}/{total_fmt} {unit}s [{elapsed}, {remaining} left]"
    options = {"mininterval": interval, "miniters": 0, "smoothing": 0, "bar_format": layout, "file": sys.stderr}
    with tqdm.get_lock():
        _bars.add(bar := tqdm(desc=title, total=total, unit=unit, initial=restored, **options))
    return bar


@contextmanager
def signs_of_life() -> Iterator[None]:
    """Whatever keeps the driver waiting, a bar that stands still is shown again, and without one a line is logged."""
    started, is_over = time.monotonic(), threading.Event()

    def pulse() -> None:
        while not is_over.wait(_PULSE_SECONDS):
            with tqdm.get_lock():
                shown = [bar for bar in _bars if not bar.disable]
            for bar in shown:
                if time.time() - bar.last_print_t > _PULSE_SECONDS:
                    bar.refresh()
            if not shown:
                log.info(f"Still working, after {tqdm.format_interval(time.monotonic() - started)}.")

    pulsing = in_background(pulse)
    try:
        yield
    finally:
        is_over.set()
        wait([pulsing])


def in_background(function: Callable[[], Result]) -> Future[Result]:
    """On a thread that does not keep an interrupted job alive."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
