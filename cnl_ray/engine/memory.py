"""What a model gave for a shard the last time. It outlasts the step, so new labels do not repeat work on old words."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import pyarrow as pa

from cnl_ray.core.errors import InputError
from cnl_ray.core.seeding import fingerprint
from cnl_ray.files import Location
from cnl_ray.run import shards
from cnl_ray.run.folder import Result

Item = TypeVar("Item")


def memory_folder(root: Location, step: Result) -> Location:
    """By all of the step's origin but its rows."""
    own = step.origin
    return root / "work" / f"{step.name}-memory" / fingerprint(own.version, own.options, own.models)


class Memory:
    def __init__(self, folder: Location | None = None, shard: str = "") -> None:
        self._file = folder and folder / shard.replace(".parquet", ".memory")
        self._before: dict[str, Any] = {}
        self._now: dict[str, Any] = {}
        if self._file and self._file.exists():
            with suppress(InputError):  # a damaged one only costs time
                self._before = {row["key"]: row["result"] for row in shards.rows_of([self._file])}

    def each(self, compute: Callable[[list[Item]], Sequence[Any]], items: Sequence[Item]) -> list:
        """`compute` on the new items alone. Each is a JSON value, from which its result must follow."""
        keys = list(map(fingerprint, items))
        new = {key: item for key, item in zip(keys, items, strict=True) if key not in self._before}
        found = self._before | dict(zip(new, compute(list(new.values())) if new else (), strict=True))
        if self._file:
            self._now |= {key: found[key] for key in keys}
        return [found[key] for key in keys]

    def whole(self, compute: Callable[[], list], given: object) -> list:
        """For results that depend on their neighbours in a batch, if only by rounding."""
        return self.each(lambda _: [compute()], [given])[0]

    def save(self) -> None:
        """Only what was asked for, so that it does not grow."""
        if self._file and self._now:
            shards.write_table(pa.table({"key": list(self._now), "result": list(self._now.values())}), self._file)
