"""One optimiser step. Rounding aside, its result is the same however a batch is split among workers or parts."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from transformers.modeling_layers import GradientCheckpointingLayer

from cnl_ray.config import OptimiserSettings, TrainingSettings
from cnl_ray.core.errors import JobError
from cnl_ray.core.seeding import seed_for
from cnl_ray.models.adapters import is_adapted, round_gradients, rounding_pays
from cnl_ray.models.batching import bounded_batches, is_out_of_memory, token_budget
from cnl_ray.models.loading import CPU, training_dtype
from cnl_ray.models.training.task import Example, Progress, Task

GRADIENT_CLIP = 1.0
_DEV_SHARE = 1 / 8  # of the token budget: the optimiser is in memory, and a generator has logits for every token


def freeze_lower_layers(model: torch.nn.Module, share: float) -> None:
    """Of each stack, with all that is embedded beneath it, so that the backward pass ends above them."""
    stacks = [each for each in model.modules() if isinstance(each, torch.nn.ModuleList) and len(each)]
    lower = [stack[: int(share * len(stack))] for stack in stacks if isinstance(stack[0], GradientCheckpointingLayer)]
    if any(lower):
        beneath = [module for name, module in model.named_modules() if "embed" in name]
        for module in (*lower, *beneath):
            module.requires_grad_(False)


def make_optimiser(task: Task, settings: OptimiserSettings) -> torch.optim.Optimizer:
    if settings.freeze_embeddings:
        task.input_embeddings().requires_grad_(False)
    freeze_lower_layers(task.model, settings.frozen_layers)
    head = task.head_parameters() if settings.head_learning_rate else []
    in_head = set(map(id, head))
    body = [
        parameter for parameter in task.model.parameters() if parameter.requires_grad and id(parameter) not in in_head
    ]
    groups: list[dict[str, object]] = [{"params": body}]
    groups += [{"params": head, "lr": settings.head_learning_rate}] * bool(head)
    return torch.optim.AdamW(groups, settings.rate, weight_decay=settings.weight_decay, fused=True)


class Learner:
    """Trains in this process alone."""

    rank = 0
    workers = 1

    def __init__(
        self, task: Task, settings: OptimiserSettings, training: TrainingSettings, device: torch.device
    ) -> None:
        self.task, self.settings, self.device, self.accumulation = task, settings, device, training.accumulation
        self.model = task.model.to(device)
        self.optimiser = make_optimiser(task, settings)
        self.has_adapters = is_adapted(task.model)
        self.dtype = training_dtype(training.precision, device)
        if device.type == "cpu" and rounding_pays(training.precision):
            round_gradients(task.model)
        self._scaler = torch.amp.GradScaler(device.type, enabled=self.dtype == torch.float16)  # as on a T4

    def step(self, batch: Sequence[Example], progress: float, seed: int) -> float:
        """On a whole batch, split further for as long as memory runs out. `progress` runs from 0 to 1."""
        while True:
            try:
                return self._step(batch, progress, seed)
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error) or self.accumulation >= len(batch):
                    raise
            self.optimiser.zero_grad()
            self.accumulation *= 2

    def _step(self, batch: Sequence[Example], progress: float, seed: int) -> float:
        self._set_rates(progress)
        torch.manual_seed(seed_for(seed, progress, self.rank))  # so that a resumed run draws the same dropout
        self.model.train()
        total_weight = sum(example.weight for example in batch)
        share = sorted(batch, key=self.task.length)[self.rank :: self.workers]
        size = math.ceil(len(share) / self.accumulation)
        loss = 0.0
        for index in range(self.accumulation):
            part = share[index * size : (index + 1) * size]

            def part_loss(part: Sequence[Example] = part) -> torch.Tensor:
                # A worker with nothing left must still join the others' collective calls.
                return self.task.loss(self.model, part or batch[:1], self.device) * (bool(part) / total_weight)

            loss += self._add_gradients(part_loss, last=index == self.accumulation - 1)
        if not math.isfinite(loss):
            raise JobError("the training loss is no longer a number. Lower the learning rate or raise the precision.")
        return loss

    def _set_rates(self, progress: float) -> None:
        """Where the head first learns alone, that is a training of its own: the rest begins anew, Adam too."""
        settings, thaw, groups = self.settings, self.task.body_from, self.optimiser.param_groups
        is_thawed = progress >= thaw
        if thaw and is_thawed and not groups[0]["lr"]:
            self.optimiser.state.clear()
        done = (progress - thaw) / (1 - thaw) if is_thawed else progress / thaw
        rising, falling = done / max(settings.warmup, 1e-9), (1 - done) / max(1 - settings.warmup, 1e-9)
        rates = (settings.rate * is_thawed, settings.head_learning_rate or 0.0)
        for group, rate in zip(groups, rates, strict=False):
            group["lr"] = rate * min(rising, falling, 1.0)

    def _add_gradients(self, loss: Callable[[], torch.Tensor], last: bool) -> float:
        """Accumulate one part of a batch, and step after the last."""
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            value = loss()
        self._scaler.scale(value).backward()
        if last:
            self._scaler.unscale_(self.optimiser)
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), GRADIENT_CLIP, foreach=True)
            self._scaler.step(self.optimiser)
            self._scaler.update()
            self.optimiser.zero_grad()
        return float(value.detach())

    @torch.no_grad()
    def score(self, examples: Sequence[Example]) -> float:
        lengths = [self.task.length(example) for example in examples]
        # Every worker must cut the same batches, whatever its device.
        budgets = self.sum_over_workers(np.eye(self.workers)[self.rank] * token_budget(self.device))
        budget = max(token_budget(CPU), int(budgets.min() * _DEV_SHARE))
        batches = list(bounded_batches(lengths, budget // self.accumulation))
        self.model.eval()
        tallies = []
        for start in range(0, len(batches), self.workers):  # as many passes on every worker, for ZeRO-3
            index = start + self.rank
            batch = [examples[position] for position in batches[index % len(batches)]]
            tallies.append(self.task.tally(self.model, batch, self.device) * (index < len(batches)))
        return self.task.score(self.sum_over_workers(np.sum(tallies, axis=0)))

    def sum_over_workers(self, values: np.ndarray) -> np.ndarray:
        return values

    def weights(self) -> dict[str, torch.Tensor]:
        """A copy of them all on rank 0. Every worker must call it, since ZeRO-3 spreads them."""
        tensors = self.task.model.state_dict(keep_vars=True)
        distinct = {id(tensor): tensor for tensor in tensors.values()}  # so that tied weights stay tied
        copies = {key: self._copy(tensor) for key, tensor in distinct.items()}
        return {name: copies[id(tensor)] for name, tensor in tensors.items()} if self.rank == 0 else {}

    def _copy(self, tensor: torch.Tensor) -> torch.Tensor:
        """What is frozen stays as it is, and needs no copy unless ZeRO-3 is about to release it."""
        return tensor.detach().to("cpu", copy=tensor.requires_grad or hasattr(tensor, "ds_id"))

    def save_checkpoint(self, folder: Path, progress: Progress) -> None:
        torch.save((self._to_keep(self.model.state_dict()), self.optimiser.state_dict(), progress), folder / "state.pt")

    def _to_keep(self, weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """In a checkpoint. Beside adapters, the pretrained weights are loaded anew."""
        learning = [name for name, own in self.task.model.named_parameters() if own.requires_grad]
        return {name: weights[name] for name in learning} if self.has_adapters else weights

    def load_checkpoint(self, folder: Path) -> Progress:
        weights, optimiser, progress = torch.load(folder / "state.pt", "cpu")
        self.model.load_state_dict(weights, strict=not self.has_adapters)
        self.optimiser.load_state_dict(optimiser)
        return progress
