"""Batches sorted by length and bounded by tokens."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_CPU_TOKENS = 512
_GPU_BYTES_A_TOKEN = 1 << 20  # with room for four actors on the device
_MOST_TOKENS = 65_536


def token_budget(device: torch.device) -> int:
    """Small on a CPU, where a batch should stay in the cache and padding costs as much as text."""
    if device.type != "cuda":
        return _CPU_TOKENS
    return min(torch.cuda.get_device_properties(device).total_memory // _GPU_BYTES_A_TOKEN, _MOST_TOKENS)


def pad(rows: Sequence[Sequence[int]], value: int, device: torch.device | None = None) -> torch.Tensor:
    width = max(map(len, rows))
    return torch.tensor([[*row, *[value] * (width - len(row))] for row in rows], dtype=torch.long, device=device)


def padded_inputs(
    rows: Sequence[Sequence[int]], value: int, device: torch.device | None = None
) -> dict[str, torch.Tensor]:
    return {"input_ids": pad(rows, value, device), "attention_mask": pad([[1] * len(row) for row in rows], 0, device)}


def padded_left(rows: Sequence[Sequence[int]], value: int, device: torch.device) -> dict[str, torch.Tensor]:
    return {name: values.flip(1) for name, values in padded_inputs([row[::-1] for row in rows], value, device).items()}


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error)


def bounded_batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Positions in batches whose padded size stays within the budget, a longer single item aside."""
    batch: list[int] = []
    for position in sorted(range(len(lengths)), key=lambda position: -lengths[position]):
        if batch and (len(batch) + 1) * lengths[batch[0]] > budget:
            yield batch
            batch = []
        batch.append(position)
    if batch:
        yield batch


def map_batches(
    run: Callable[[list[Item]], Sequence[Result]], items: Sequence[Item], lengths: Sequence[int], budget: int
) -> list[Result]:
    """`run` over all items, results in the items' order. A batch that runs out of memory is halved."""
    results: dict[int, Result] = {}
    waiting = list(bounded_batches(lengths, budget))[::-1]
    while waiting:
        batch = waiting.pop()
        try:
            with torch.inference_mode():
                results.update(zip(batch, run([items[position] for position in batch]), strict=True))
        except (MemoryError, RuntimeError) as error:
            if len(batch) == 1 or not is_out_of_memory(error):
                raise
            waiting += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
    return [results[position] for position in range(len(items))]
