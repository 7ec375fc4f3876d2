"""What each Ray Train worker runs."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import ray.train
import ray.train.torch
import torch

from cnl_ray.files import Location
from cnl_ray.models.batching import is_out_of_memory
from cnl_ray.models.loading import prepared
from cnl_ray.models.training.loop import fit

_PROGRESS_SECONDS = 2


def train(config: dict[str, Any]) -> None:
    step, space, training = config["step"], config["space"], config["training"]
    device = prepared(ray.train.torch.get_device())
    os.environ["DS_ACCELERATOR"] = device.type  # read when DeepSpeed is imported
    from cnl_ray.models.training.deepspeed_learner import DeepSpeedLearner

    # After running out of memory, a restarted worker finds here into how many parts to split its batch.
    split_file = space.scratch(step) / "accumulation.json"
    if split_file.exists():
        training = training.model_copy(update={"accumulation": max(training.accumulation, split_file.read_json())})
    try:
        course, offered = step.work(step, space).course()
        if course.settings.grow_batch:
            course = course.grown(torch.distributed.get_world_size())
        learner = DeepSpeedLearner(course.task, course.settings, training, device)
        host = _RayHost(space.scratch(step) / "progress.json", learner.rank == 0)
        summary = fit(course, learner, host, training.checkpoint_seconds, space.folder(step))
    except (MemoryError, RuntimeError) as error:
        if is_out_of_memory(error):
            split_file.write_json(2 * training.accumulation)
        raise
    nodes = [""] * learner.workers
    torch.distributed.all_gather_object(nodes, ray.util.get_node_ip_address())
    if learner.rank == 0:
        summary |= {"too_long": offered - summary["sentences"], "nodes": nodes}
        (space.folder(step) / "training.json").write_json(summary)


class _RayHost:
    def __init__(self, progress: Location, is_first: bool) -> None:
        self.progress, self.is_first, self.told = progress, is_first, -float("inf")

    @contextmanager
    def restored(self) -> Iterator[Path | None]:
        checkpoint = ray.train.get_checkpoint()
        with checkpoint.as_directory() if checkpoint else nullcontext() as folder:
            yield Path(folder) if folder else None

    def keep(self, checkpoint: Path) -> None:
        ray.train.report({}, checkpoint=ray.train.Checkpoint.from_directory(checkpoint))

    def tell(self, step: int, steps: int) -> None:
        if self.is_first and time.monotonic() - self.told > _PROGRESS_SECONDS:
            self.progress.write_status({"step": step, "steps": steps})
            self.told = time.monotonic()
