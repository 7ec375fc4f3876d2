"""The kinds of step. A step's class says all that the engine and the preflight know of it."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple, Self, TypeVar

import pyarrow as pa

from cnl_ray.config import FineTuneSettings, Role, Section, Settings, flatten, storable
from cnl_ray.engine.memory import Memory
from cnl_ray.engine.workspace import Workspace
from cnl_ray.files import Location
from cnl_ray.run import shards
from cnl_ray.run.origin import Input, Origin
from cnl_ray.run.shards import Row

if TYPE_CHECKING:
    import torch

    from cnl_ray.models.checks import Described
    from cnl_ray.models.training.loop import Course

SomeStep = TypeVar("SomeStep", bound="Step")
Files = TypeVar("Files")
Piece = TypeVar("Piece")


class Amounts(NamedTuple):
    """Of a job's input, for the estimate of its time."""

    flops: Mapping[Role, float]  # of a usual sentence's pass through each model
    sentences: int = 0  # of train
    sources: int = 0
    dev: int = 0
    text: int = 0
    boost: float = 1.0  # samples made for each that is set
    shard_size: int | None = None


class Work(NamedTuple):
    """In sentences of the usual length."""

    rows: float  # that it hands on
    passes: float | None = None  # through its models; by default, one for each row that it takes
    decoded: float = 0  # written a token at a time
    seconds: float = 0  # of waiting


class Step:
    """The recipe makes it on the driver. Each process that does its work has a `started` copy."""

    version: ClassVar[int] = 1  # raise it when the same options would give other rows
    models: ClassVar[Mapping[Role, str]] = {}  # the kind of each model that it loads
    inputs: ClassVar[Sequence[Input]] = ()  # which of the user's files a source reads
    place: ClassVar[str] = "work"  # where in the run its folder lies
    cost: ClassVar[float] = 1.0  # a row's time beside its neighbours', at the same size of model
    least_gpu: ClassVar[float] = 0.25
    trains: ClassVar[bool] = False

    space: Workspace

    def __init__(self, name: str, settings: Settings, taken: Mapping[str, Step], reads: Sequence[Step]) -> None:
        """It takes the shards of `taken`, and needs `reads` besides."""
        self.configure(settings)
        self.options = dict(vars(self))
        self.name, self.taken, self.reads = name, taken, reads
        if self.brought:
            self.options, self.taken, self.reads = {}, {}, []

    def configure(self, settings: Settings) -> None:
        """Keeps its options as attributes. It sees no other setting, and runs again when one of these changes."""

    def load(self) -> None:
        """Runs once in each process that does the work."""

    def fault(self, model: Described, labels: Sequence[str]) -> str | None:
        """Why a model of the right kind will not do for these options and this corpus."""
        return None

    def preflight(self, root: Location) -> None:
        """Raises `InputError` where something else that it needs is not there."""

    def work(self, rows: float, amounts: Amounts) -> Work:
        """On that many rows. A training's follows from the optimiser's settings among its options."""
        return Work(rows if self.taken else amounts.sources)

    def gpu_share(self, sources: int) -> float:
        """The least part of a GPU that its actor takes, where there are GPUs."""
        return self.least_gpu if self.needed_models else 0

    @property
    def brought(self) -> bool:
        """Whether it is a training whose model the user has trained already."""
        return False

    @property
    def title(self) -> str:
        return f"train {self.name}" if self.trains else self.name

    @property
    def needs(self) -> list[Step]:
        return [*self.taken.values(), *self.reads]

    @cached_property
    def ancestors(self) -> dict[str, Step]:
        return {name: step for need in self.needs for name, step in (need.ancestors | {need.name: need}).items()}

    @property
    def needed_models(self) -> dict[Role, str]:
        """Its own, and those of the trainings that it reads."""
        holders = [*(step for step in self.reads if step.trains), self]
        return {role: kind for step in holders for role, kind in step.models.items()}

    def origin(self, earlier: Mapping[str, str], models: Mapping[Role, str], inputs: Mapping[Input, str]) -> Origin:
        """A model counts by its identity instead of its name, and resources do not count."""
        options = flatten(
            {name: own.model_dump() if isinstance(own, Section) else own for name, own in self.options.items()}
        )
        uncounted = (*(f"{role}.model" for role in self.models), "resources.")
        return Origin(
            self.version,
            {name: storable(value) for name, value in options.items() if not name.startswith(uncounted)},
            {role: models[role] for role in self.models},
            {name: inputs[name] for name in self.inputs},
            {step.name: earlier[step.name] for step in self.needs},
        )

    def folder_in(self, root: Location) -> Location:
        return root / self.place / self.name

    def started(self, space: Workspace) -> Self:
        started = copy.copy(self)
        started.space = space
        started.load()
        return started

    @property
    def folder(self) -> Location:
        return self.folder_in(self.space.root)

    @property
    def device(self) -> torch.device:
        from cnl_ray.models.loading import best_device, prepared  # imports torch, which the driver does without

        return prepared(best_device())

    def earlier(self, kind: type[SomeStep]) -> SomeStep | None:
        return find(list(self.ancestors.values()), kind)

    def result(self, kind: type[Step]) -> Location:
        """The folder of an earlier step that this one depends on."""
        return the(list(self.ancestors.values()), kind).folder_in(self.space.root)

    def trained(self, kind: type[Step]) -> str:
        """An earlier training's model, on this node."""
        is_brought = the(list(self.ancestors.values()), kind).brought
        return self.space.pretrained(*kind.models) if is_brought else self.space.fetch(self.result(kind))

    def shards(self, *splits: str) -> list[Location]:
        """Those of the steps whose rows it takes."""
        folders = [step.folder_in(self.space.root) for step in self.taken.values()]
        return [shard for split in splits or [""] for folder in folders for shard in shards.list_shards(folder, split)]

    def rows(self, *splits: str) -> Iterator[Row]:
        return shards.rows_of(self.shards(*splits))


def find(steps: Sequence[Step], kind: type[SomeStep]) -> SomeStep | None:
    return next((step for step in steps if isinstance(step, kind)), None)


def the(steps: Sequence[Step], kind: type[SomeStep]) -> SomeStep:
    if (step := find(steps, kind)) is None:
        raise LookupError(f"the recipe has no {kind.__name__} here")
    return step


class Map(Step):
    """Turns a shard's rows into rows. It sees no rejected row, and may not change the rows that it is given."""

    schema: ClassVar[pa.Schema] = shards.DRAFTS
    splits: ClassVar[tuple[str, ...]] = ("train",)
    ends_stream: ClassVar[bool] = False  # so that no actor holds its model beside those of the next steps
    memory = Memory()  # of the shard at hand

    def __call__(self, rows: list[Row]) -> list[Row]:
        raise NotImplementedError

    def carry(self, rejected: Row) -> Row:
        """A rejected row as this step's output."""
        return rejected

    def takes(self, shard: str) -> bool:
        return shard.rpartition("/")[2].startswith(self.splits)


class Barrier(Step):
    """Needs every row. It runs as one task, which keeps the driver's memory flat."""

    def __call__(self) -> int:
        """Returns the number of rows that it wrote."""
        raise NotImplementedError


class Source(Step, Generic[Files]):
    """Reads the user's files, which only the driver may see."""

    def __call__(self, inputs: Files) -> int:
        raise NotImplementedError

    def essence(self, inputs: Files) -> str | None:
        """A hash of all that its rows follow from, where that is less than its origin. While it holds, they stay."""
        return None


class Training(Step):
    """Fine-tunes its one model on Ray Train and DeepSpeed."""

    place, trains = "models", True

    @property
    def tuning(self) -> FineTuneSettings:
        raise NotImplementedError

    @property
    def brought(self) -> bool:
        return self.tuning.trained

    def course(self) -> tuple[Course, int]:
        """With the number of sentences that it was offered."""
        raise NotImplementedError


class Pieces(Step, Generic[Piece]):
    """Work in pieces that each fit one actor, such as small trainings."""

    least_gpu = 0.5

    def pieces(self) -> list[Piece]:
        """A JSON value for each; none where the caller of `stream` names them."""
        return []

    def scratch_of(self, piece: Piece, space: Workspace) -> Location:
        """Where a training keeps its checkpoint, and tells how far it is."""
        return space.scratch(self.name) / str(piece)

    def is_brief(self, piece: Piece, space: Workspace) -> bool:
        """Whether it takes so little time beside the others that it should not count as progress."""
        return False

    def __call__(self, piece: Piece) -> int:
        """Returns the number of sentences. A piece may come twice."""
        raise NotImplementedError
