"""How fast a core multiplies matrices. In CPU time, since the job's own processes are starting meanwhile."""

import statistics
import time
from functools import cache

import torch

from cnl_ray.models.loading import CPU, training_dtype

_ROWS, _WIDTH = 256, 1536  # about a batch in a base model's layer
_SECONDS = 0.5


def core_flops(precision: str) -> float:
    return _measured(training_dtype(precision, CPU))


@cache
def _measured(dtype: torch.dtype) -> float:
    inputs, weight = torch.full((_ROWS, _WIDTH), 0.1, dtype=dtype), torch.full((_WIDTH, _WIDTH), 0.1, dtype=dtype)
    threads, times = torch.get_num_threads(), list[float]()
    torch.set_num_threads(1)
    try:
        while sum(times) < _SECONDS or len(times) < 3:
            started = time.process_time()
            torch.nn.functional.linear(inputs, weight)
            times.append(time.process_time() - started)
    finally:
        torch.set_num_threads(threads)
    return 2 * _ROWS * _WIDTH**2 / statistics.median(times)
