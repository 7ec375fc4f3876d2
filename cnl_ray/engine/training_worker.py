"""What each Ray Train worker runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import ray.train
import ray.train.torch
import torch

from cnl_ray.files import Json, Location
from cnl_ray.models.adapters import is_adapted
from cnl_ray.models.batching import is_out_of_memory
from cnl_ray.models.loading import prepared
from cnl_ray.models.training.collapse import collapses
from cnl_ray.models.training.loop import PORTABLE, fit
from cnl_ray.models.training.task import Progress
from cnl_ray.progress import ProgressFile


def train(config: Json) -> None:
    step, space, training = config["step"], config["space"], config["training"]
    device = prepared(ray.train.torch.get_device())
    os.environ["DS_ACCELERATOR"] = device.type  # read when DeepSpeed is imported
    from cnl_ray.models.training.deepspeed_learner import DeepSpeedLearner

    # After running out of memory, a restarted worker finds here into how many parts to split its batch.
    split_file = space.scratch(step.name) / "accumulation.json"
    if split_file.exists():
        training = training.model_copy(update={"accumulation": max(training.accumulation, split_file.read_json())})
    try:
        course, offered = step.started(space).course()
        host = _RayHost(space.scratch(step.name))
        begun = host.take_over(course.task.model)
        if course.settings.grow_batch:
            course = course.grown(host.growth)
        course = course.after(count := collapses(space.scratch(step.name)))
        learner = DeepSpeedLearner(course.task, course.settings, training, device)
        summary = fit(course, learner, host, training.checkpoint_seconds, step.folder_in(space.root), begun)
    except (MemoryError, RuntimeError) as error:
        if is_out_of_memory(error):
            split_file.write_json(2 * training.accumulation)
        raise
    nodes = [""] * learner.workers
    torch.distributed.all_gather_object(nodes, ray.util.get_node_ip_address())
    if learner.rank == 0:
        more = {"too_long": offered - summary["sentences"], "nodes": nodes, "collapses": count}
        (step.folder_in(space.root) / "training.json").write_json({**summary, **more})


class _RayHost:
    def __init__(self, scratch: Location) -> None:
        self.progress, self.growth_file = ProgressFile(scratch), scratch / "growth.json"
        self.portable = scratch / PORTABLE
        self.is_first = torch.distributed.get_rank() == 0
        self.growth = torch.distributed.get_world_size()

    def take_over(self, model: torch.nn.Module) -> Progress | None:
        """The progress of workers of another number, whose weights the model gets. Adam's moments start afresh."""
        has_own, progress = ray.train.get_checkpoint() is not None, None
        if not has_own and self.portable.exists():
            with self.portable.open() as file:
                weights, progress = torch.load(file, "cpu")
            model.load_state_dict(weights, strict=not is_adapted(model))
        if (has_own or progress) and self.growth_file.exists():
            self.growth = self.growth_file.read_json()  # the batches stay those that the training began with
        return progress

    @contextmanager
    def restored(self) -> Iterator[Path | None]:
        checkpoint = ray.train.get_checkpoint()
        with checkpoint.as_directory() if checkpoint else nullcontext() as folder:
            yield Path(folder) if folder else None

    def keep(self, checkpoint: Path) -> None:
        if self.is_first:
            self.growth_file.write_json(self.growth)
        if (portable := Location.parse(checkpoint / PORTABLE)).exists():
            portable.copy_to(self.portable)
            portable.delete()
        ray.train.report({}, checkpoint=ray.train.Checkpoint.from_directory(checkpoint))

    def tell(self, step: int, steps: int) -> None:
        if self.is_first:
            self.progress.tell(step, steps)
