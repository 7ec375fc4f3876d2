"""How fast a core runs a model, by its matrix products. In CPU time, since the job's processes start meanwhile."""

import statistics
import time
from functools import cache

import torch

from cnl_ray.models.loading import CPU, training_dtype

_ROWS, _WIDTH = 256, 1536  # about a batch in a base model's layer
_SECONDS = 0.5
_BF16_OVERHEAD = 1.6  # a forward pass over its bare products; in float32 they dwarf the rest


def core_flops(precision: str) -> float:
    dtype = training_dtype(precision, CPU)
    return _measured(dtype) / (1 if dtype == torch.float32 else _BF16_OVERHEAD)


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
