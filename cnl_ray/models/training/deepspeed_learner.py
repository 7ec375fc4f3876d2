"""The learner on DeepSpeed, for any number of CPU or GPU workers."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import deepspeed
import numpy as np
import torch
import torch.distributed
from deepspeed.checkpoint.constants import FROZEN_PARAM_FRAGMENTS

from cnl_ray.config import OptimiserSettings, TrainingSettings
from cnl_ray.models.training.learner import GRADIENT_CLIP, Learner
from cnl_ray.models.training.loop import PORTABLE
from cnl_ray.models.training.task import Example, Progress, Task

_BUCKET = 20_000_000  # elements; the default of 500 million takes gigabytes


class DeepSpeedLearner(Learner):
    def __init__(
        self, task: Task, settings: OptimiserSettings, training: TrainingSettings, device: torch.device
    ) -> None:
        logging.getLogger("DeepSpeed").setLevel(logging.ERROR)
        # Else DeepSpeed compiles a shared-memory op on first use, which needs a compiler and over a minute.
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
        self.rank, self.workers = torch.distributed.get_rank(), torch.distributed.get_world_size()
        super().__init__(task, settings, training, device)
        dtype, on_gpu = self.dtype, device.type == "cuda"
        config = {
            "train_micro_batch_size_per_gpu": 1,  # used for its logs only
            "gradient_accumulation_steps": training.accumulation,
            "gradient_clipping": GRADIENT_CLIP,
            "bf16": {"enabled": dtype == torch.bfloat16 and on_gpu},
            # A CPU gains from bf16 in the products alone, so weights and gradients stay whole there.
            "torch_autocast": {
                "enabled": dtype == torch.bfloat16 and not on_gpu,
                "dtype": "bfloat16",
                "lower_precision_safe_modules": [],
            },
            "fp16": {"enabled": dtype == torch.float16},
            "zero_optimization": {
                "stage": training.zero_stage,
                "reduce_bucket_size": _BUCKET,
                "allgather_bucket_size": _BUCKET,
            },
            "checkpoint": {"use_node_local_storage": True},
        }
        self.engine, *_ = deepspeed.initialize(model=task.model, optimizer=self.optimiser, config=config)
        self.model, self.optimiser = self.engine, self.engine.optimizer
        if self.workers == 1 and training.zero_stage == 0:
            self.engine.enable_backward_allreduce = False  # it would copy every gradient twice, for nobody

    def step(self, batch: Sequence[Example], progress: float, seed: int) -> float:
        return self._step(batch, progress, seed)  # DeepSpeed splits a batch further only after a restart

    def _add_gradients(self, loss: Callable[[], torch.Tensor], last: bool) -> float:
        value = loss()
        self.engine.backward(value * self.workers * self.accumulation)  # DeepSpeed averages where we want the sum
        self.engine.step()
        return float(value.detach())

    def sum_over_workers(self, values: np.ndarray) -> np.ndarray:
        summed = torch.tensor(values, dtype=torch.float64, device=self.device)
        torch.distributed.all_reduce(summed)
        return summed.cpu().numpy()

    def _copy(self, tensor: torch.Tensor) -> torch.Tensor:
        with deepspeed.zero.GatheredParameters([tensor]):
            return super()._copy(tensor) if self.rank == 0 else tensor

    def save_checkpoint(self, folder: Path, progress: Progress) -> None:
        (folder / "state").mkdir(parents=True, exist_ok=True)
        options = {"save_latest": False, "exclude_frozen_parameters": self.has_adapters}
        if self.has_adapters:  # DeepSpeed would leave out a tied table under only one of its names
            self.engine.module_state_dict = lambda **_: self._to_keep(self.task.model.state_dict())
        self.engine.save_checkpoint(str(folder), "state", client_state={"progress": progress}, **options)
        if self.workers > 1 and (weights := self.weights()):
            torch.save((self._to_keep(weights), progress), folder / PORTABLE)

    def load_checkpoint(self, folder: Path) -> Progress:
        load_weights = self.engine.load_module_state_dict

        def load_migrated(checkpoint: dict[str, dict[str, torch.Tensor]], **options: object) -> None:
            self.task.migrate(checkpoint.get(FROZEN_PARAM_FRAGMENTS) or {})  # the model never sees these
            load_weights(checkpoint, **options)

        self.engine.load_module_state_dict = load_migrated
        _, client_state = self.engine.load_checkpoint(str(folder), "state", load_module_strict=not self.has_adapters)
        return client_state["progress"]
