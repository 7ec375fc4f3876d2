"""The one training loop. Its result does not depend on how a batch is split over workers and accumulation."""

from __future__ import annotations

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from cnl_ray.config import OptimiserSettings, TrainingSettings
from cnl_ray.core.errors import JobError
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.models.batching import bounded_batches, is_out_of_memory, token_budget
from cnl_ray.models.loading import training_dtype

IGNORED = -100
GRADIENT_CLIP = 1.0
_POOLED_BATCHES = 32


class Example(NamedTuple):
    ids: list[int]
    targets: list[int]
    weight: int  # how many terms it adds to the loss
    sentence: Sentence


class Task(ABC):
    """A model, and how to train and judge it."""

    model: Any
    metric: str

    def length(self, example: Example) -> int:
        return len(example.ids)

    def head_parameters(self) -> list[torch.nn.Parameter]:
        """Those that start at random, and so may need a higher learning rate."""
        return []

    @abstractmethod
    def loss(self, model: torch.nn.Module, batch: Sequence[Example], device: torch.device) -> torch.Tensor:
        """Summed over the batch."""

    def tally(self, model: torch.nn.Module, batch: Sequence[Example], device: torch.device) -> np.ndarray:
        """Counts on dev that add up over batches. By default the loss and its number of terms."""
        return np.array([float(self.loss(model, batch, device)), sum(example.weight for example in batch)])

    def score(self, tally: np.ndarray) -> float:
        """Higher is better."""
        return float(-tally[0] / tally[1])

    @abstractmethod
    def save(self, state: dict[str, torch.Tensor], folder: Path) -> None: ...


def make_optimiser(task: Task, settings: OptimiserSettings) -> torch.optim.Optimizer:
    if settings.freeze_embeddings:
        task.model.get_input_embeddings().requires_grad_(False)
    head = task.head_parameters() if settings.head_learning_rate else []
    in_head = set(map(id, head))
    body = [
        parameter for parameter in task.model.parameters() if parameter.requires_grad and id(parameter) not in in_head
    ]
    groups = [{"params": parameters} for parameters in (body, head) if parameters]
    return torch.optim.AdamW(groups, settings.learning_rate, weight_decay=settings.weight_decay, fused=True)


class Engine:
    """Trains in this process alone. The DeepSpeed engine has the same methods."""

    rank = 0
    workers = 1

    def __init__(
        self, task: Task, settings: OptimiserSettings, device: torch.device, training: TrainingSettings
    ) -> None:
        self.model = task.model.to(device)
        self.optimiser = make_optimiser(task, settings)
        self.device = device
        self.accumulation = training.accumulation
        self.in_bf16 = training_dtype(training.precision, device) == torch.bfloat16

    def add_gradients(self, loss: Callable[[], torch.Tensor], last: bool) -> float:
        """Accumulate one part of a batch, and step after the last."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.in_bf16):
            value = loss()
        value.backward()
        if last:
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), GRADIENT_CLIP, foreach=True)
            self.optimiser.step()
            self.optimiser.zero_grad()
        return float(value.detach())

    def sum_over_workers(self, values: np.ndarray) -> np.ndarray:
        return values

    def state(self) -> dict[str, torch.Tensor]:
        return dict(self.model.state_dict())


def length_pooled_batches(
    examples: Sequence[Example], length: Callable[[Example], int], size: int, rng: random.Random
) -> list[list[Example]]:
    """One epoch in random order, with batches drawn from small sorted pools to spare padding."""
    shuffled = rng.sample(examples, len(examples))
    batches = []
    for start in range(0, len(shuffled), size * _POOLED_BATCHES):
        pool = sorted(shuffled[start : start + size * _POOLED_BATCHES], key=length)
        batches += [pool[first : first + size] for first in range(0, len(pool), size)]
    rng.shuffle(batches)
    return batches


def train_step(
    task: Task, engine: Engine, batch: Sequence[Example], settings: OptimiserSettings, progress: float, seed: int
) -> float:
    """One optimiser step on a whole batch, of which this worker computes its share. `progress` runs from 0 to 1."""
    rising, falling = progress / max(settings.warmup, 1e-9), (1 - progress) / max(1 - settings.warmup, 1e-9)
    rates = (settings.learning_rate, settings.head_learning_rate or settings.learning_rate)
    for group, rate in zip(engine.optimiser.param_groups, rates, strict=False):
        group["lr"] = rate * min(rising, falling, 1.0)
    torch.manual_seed(seed_for(seed, progress, engine.rank))  # so that a resumed run draws the same dropout
    engine.model.train()
    total_weight = sum(example.weight for example in batch)
    share = sorted(batch, key=task.length)[engine.rank :: engine.workers]
    size = math.ceil(len(share) / engine.accumulation)
    loss = 0.0
    for index in range(engine.accumulation):
        part = share[index * size : (index + 1) * size]

        def part_loss(part: Sequence[Example] = part) -> torch.Tensor:
            # A worker with nothing left must still join the others' collective calls.
            return task.loss(engine.model, part or batch[:1], engine.device) * (bool(part) / total_weight)

        loss += engine.add_gradients(part_loss, last=index == engine.accumulation - 1)
    if not math.isfinite(loss):
        raise JobError("the training loss is no longer a number. Lower the learning rate or raise the precision.")
    return loss


def train_step_within_memory(
    task: Task, engine: Engine, batch: Sequence[Example], settings: OptimiserSettings, progress: float, seed: int
) -> float:
    """For an engine of one process, which needs no restart to split its batches further."""
    while True:
        try:
            return train_step(task, engine, batch, settings, progress, seed)
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error) or engine.accumulation >= len(batch):
                raise
        engine.optimiser.zero_grad()
        engine.accumulation *= 2


def dev_score(task: Task, engine: Engine, examples: Sequence[Example]) -> float:
    lengths = [task.length(example) for example in examples]
    batches = list(bounded_batches(lengths, token_budget(torch.device("cpu")) // engine.accumulation))
    engine.model.eval()
    tallies = []
    with torch.no_grad():
        for start in range(0, len(batches), engine.workers):  # as many passes on every worker, for ZeRO-3
            index = start + engine.rank
            batch = [examples[position] for position in batches[index % len(batches)]]
            tallies.append(task.tally(engine.model, batch, engine.device) * (index < len(batches)))
    return task.score(engine.sum_over_workers(np.sum(tallies, axis=0)))
