"""The one training loop: epochs, the best weights by dev, and checkpoints."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Generic, Protocol, TypedDict, TypeVar

import numpy as np
import torch

from cnl_ray.config import OptimiserSettings, TrainingSettings
from cnl_ray.files import Location
from cnl_ray.models.loading import best_device, prepared
from cnl_ray.models.training.collapse import collapses, has_collapsed, start_over
from cnl_ray.models.training.learner import Learner
from cnl_ray.models.training.task import Example, Progress, Task
from cnl_ray.progress import ProgressFile

PORTABLE = "portable.pt"  # in a checkpoint of several workers: what any other number can go on from
_TRAINING_A_CHECKPOINT = 20  # times as long as the last one took, at least
_MOST_RATE_GROWTH = 2.0  # beyond that, large encoders often collapse

SomeTask = TypeVar("SomeTask", bound=Task)


@dataclass(frozen=True)
class Course(Generic[SomeTask]):
    """All that a model is to learn. Without `dev`, the last epoch counts as the best."""

    task: SomeTask
    settings: OptimiserSettings
    batches: Callable[[int], list[list[Example]]]  # of an epoch
    seed: int
    epochs: int = 1
    dev: Sequence[Example] = ()

    def grown(self, times: int) -> "Course[SomeTask]":
        """With that many batches in each step, and learning rates that rise by its root, as suits Adam."""

        def batches(epoch: int) -> list[list[Example]]:
            own = self.batches(epoch)
            return [list(chain.from_iterable(own[start : start + times])) for start in range(0, len(own), times)]

        return replace(self._at_rate(min(times**0.5, _MOST_RATE_GROWTH)), batches=batches)

    def after(self, collapses: int) -> "Course[SomeTask]":
        """Each collapse halves the learning rates."""
        return self._at_rate(0.5**collapses)

    def _at_rate(self, times: float) -> "Course[SomeTask]":
        rates = self.settings.model_dump(
            include={"learning_rate", "head_learning_rate", "adapter_learning_rate"}, exclude_none=True
        )
        return replace(self, settings=self.settings.model_copy(update={key: rates[key] * times for key in rates}))


class Summary(TypedDict):
    metric: str
    dev_scores: list[float]  # after each epoch
    best_epoch: int
    sentences: int
    batch_size: int
    tokens_per_second: float
    accumulation: int
    resumed_at: dict[str, int] | None  # the epoch and the batch
    collapsed: bool  # its model is then of no use


class Host(Protocol):
    """Keeps a training's checkpoints, and hears of its progress."""

    def restored(self) -> AbstractContextManager[Path | None]: ...

    def keep(self, checkpoint: Path) -> None: ...

    def tell(self, step: int, steps: int) -> None: ...


def fit(
    course: Course,
    learner: Learner,
    host: Host,
    checkpoint_seconds: int,
    target: Location | None,
    begun: Progress | None = None,
) -> Summary:
    """Goes on from the host's checkpoint or `begun`, leaves the best epoch's model in `target`, and sums up."""
    with host.restored() as folder:
        fresh = Progress(epoch=0, batch=0, dev_scores=[], tokens=0, seconds=0.0)
        progress = learner.load_checkpoint(folder) if folder else begun or fresh
    resumed_at = {"epoch": progress["epoch"], "batch": progress["batch"]} if folder or begun else None
    scores, due = progress["dev_scores"], time.monotonic() + checkpoint_seconds
    best_unsaved: dict[str, torch.Tensor] = {}

    def save_best() -> None:
        if best_unsaved and target:
            with tempfile.TemporaryDirectory() as local:
                course.task.save(best_unsaved, Path(local))
                Location.parse(local).copy_to(target)
        best_unsaved.clear()

    for epoch in range(progress["epoch"], course.epochs):
        batches = course.batches(epoch)
        for index in range(progress["batch"], len(batches)):
            started = time.monotonic()
            learner.step(batches[index], (epoch + (index + 0.5) / len(batches)) / course.epochs, course.seed)
            progress["batch"] = index + 1
            progress["tokens"] += sum(map(course.task.length, batches[index]))
            progress["seconds"] += (stepped := time.monotonic()) - started
            host.tell(epoch * len(batches) + index + 1, course.epochs * len(batches))
            if learner.sum_over_workers(np.array([float(stepped >= due)]))[0]:  # all workers save, or none
                save_best()
                with tempfile.TemporaryDirectory() as local:
                    learner.save_checkpoint(Path(local), progress)
                    host.keep(Path(local))
                now = time.monotonic()
                due = now + max(checkpoint_seconds, _TRAINING_A_CHECKPOINT * (now - stepped))
        scores.append(learner.score(course.dev) if course.dev else 0.0)
        if scores[-1] == max(scores):  # a tie goes to the later epoch
            best_unsaved.clear()  # before the next copy is made
            best_unsaved = learner.weights()
        progress |= {"epoch": epoch + 1, "batch": 0}
    if not (collapsed := has_collapsed(learner, batches, scores)):
        save_best()
    return {
        "metric": course.task.metric,
        "dev_scores": scores,
        "best_epoch": len(scores) - scores[::-1].index(max(scores)),
        "sentences": sum(map(len, batches)),
        "batch_size": max(map(len, batches)),
        "tokens_per_second": progress["tokens"] / progress["seconds"],
        "accumulation": learner.accumulation,
        "resumed_at": resumed_at,
        "collapsed": collapsed,
    }


def fit_alone(course: Course, training: TrainingSettings, scratch: Location, target: Location | None) -> Summary:
    """In this process, with its checkpoint in `scratch` until it is through. After a collapse it starts over."""
    learner = Learner(course.task, course.settings, training, prepared(best_device()))
    start = [(own, own.detach().to("cpu", copy=True)) for own in learner.model.parameters() if own.requires_grad]
    while True:
        learner.settings = course.after(count := collapses(scratch)).settings
        if not (summary := fit(course, learner, _FolderHost(scratch), training.checkpoint_seconds, target))[
            "collapsed"
        ]:
            break
        start_over(scratch, course.settings.model)
        learner.optimiser.state.clear()
        for parameter, value in start:
            parameter.data.copy_(value)
    if count and target:
        (target / "training.json").write_json({**summary, "collapses": count})
    scratch.delete()
    return summary


class _FolderHost(ProgressFile):
    def __init__(self, folder: Location) -> None:
        super().__init__(folder)
        self.folder = folder

    @contextmanager
    def restored(self) -> Iterator[Path | None]:
        with tempfile.TemporaryDirectory() as local:
            if found := self.folder.files():
                self.folder.copy_to(Location.parse(local))
            yield Path(local) if found else None

    def keep(self, checkpoint: Path) -> None:
        Location.parse(checkpoint).copy_to(self.folder)
