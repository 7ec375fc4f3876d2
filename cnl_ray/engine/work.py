"""The kinds of work that a step can be. Its class says all that the engine and the preflight know of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa

from cnl_ray.files import Location
from cnl_ray.store import shards
from cnl_ray.store.shards import Row

if TYPE_CHECKING:
    from cnl_ray.engine.graph import Step
    from cnl_ray.engine.workspace import Workspace
    from cnl_ray.models.checks import Described
    from cnl_ray.models.training.loop import Course


class Work:
    settings: ClassVar[Sequence[str]] = ()  # keys, or whole sections: `self.options` has these and no others
    models: ClassVar[Mapping[str, str]] = {}  # the kind of each model that it loads, by role
    inputs: ClassVar[Sequence[str]] = ()  # which of the user's files a source reads
    place: ClassVar[str] = "work"  # where in the run its folder lies
    cost: ClassVar[float] = 1.0  # a row's time beside its neighbours', at the same size of model
    least_gpu: ClassVar[float] = 0.25

    def __init__(self, step: Step, space: Workspace) -> None:
        self.step, self.space, self.options, self.folder = step, space, step.options, space.folder(step)
        self.load()

    def load(self) -> None:
        """Runs once in each process that does the work."""

    @property
    def device(self) -> Any:
        from cnl_ray.models.loading import best_device  # imports torch, which the driver does without

        return best_device()

    @classmethod
    def gpu_share(cls, step: Step, sources: int) -> float:
        """The least part of a GPU that its actor takes, where there are GPUs."""
        return cls.least_gpu if step.models else 0

    @classmethod
    def fault(cls, options: Any, model: Described, labels: Sequence[str]) -> str | None:
        """Why a model of the right kind will not do for these options and this corpus."""
        return None

    @classmethod
    def preflight(cls, options: Any, root: Location) -> None:
        """Raises `InputError` where something else that it needs is not there."""

    def result(self, name: str) -> Location:
        """The folder of an earlier step that this one depends on."""
        return self.space.folder(self.step.ancestors[name])

    def trained(self, name: str) -> str:
        """An earlier training's model, on this node."""
        step = self.step.ancestors[name]
        return self.space.pretrained(*step.models) if step.brought else self.space.fetch(self.space.folder(step))

    def shards(self, *splits: str) -> list[Location]:
        """Those of the steps whose rows it takes."""
        folders = [self.space.folder(step) for step in self.step.rows.values()]
        return [shard for split in splits or [""] for folder in folders for shard in shards.list_shards(folder, split)]

    def rows(self, *splits: str) -> Iterator[Row]:
        return (row for shard in self.shards(*splits) for row in shards.read_table(shard).to_pylist())


class Map(Work):
    """Turns a shard's rows into rows. It sees no rejected row, and may not change the rows that it is given."""

    schema: ClassVar[pa.Schema] = shards.DRAFTS
    splits: ClassVar[tuple[str, ...]] = ("train",)

    def __call__(self, rows: list[Row]) -> list[Row]:
        raise NotImplementedError

    def carry(self, rejected: Row) -> Row:
        """A rejected row as this step's output."""
        return rejected


class Barrier(Work):
    """Needs every row. It runs as one task, which keeps the driver's memory flat."""

    def __call__(self) -> int:
        """Returns the number of rows that it wrote."""
        raise NotImplementedError


class Source(Work):
    """Reads the user's files, which only the driver may see."""

    def __call__(self, inputs: Any) -> int:
        raise NotImplementedError


class Training(Work):
    """Fine-tunes its one model on Ray Train and DeepSpeed. That role has `FineTuneSettings`."""

    place = "models"

    def course(self) -> tuple[Course, int]:
        """With the number of sentences that it was offered."""
        raise NotImplementedError


class SmallTrainings(Work):
    """Trains several models that each fit one actor."""

    place = "models"
    least_gpu = 0.5

    @classmethod
    def pieces(cls, options: Any) -> list[Any]:
        """A JSON value for each model; none where the caller of `stream` names them."""
        return []

    def __call__(self, piece: Any) -> int:
        """Returns the number of sentences. A piece may come twice."""
        raise NotImplementedError
