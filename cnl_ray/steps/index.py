"""An index of every source's vector, and a table to look the sources up in."""

import tempfile
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from cnl_ray.config import Settings
from cnl_ray.core.errors import JobError
from cnl_ray.engine.step import Barrier
from cnl_ray.files import Location
from cnl_ray.run import shards
from cnl_ray.run.shards import Row
from cnl_ray.steps.embed import Embed
from cnl_ray.steps.keywords import Keywords

INDEX, SOURCES = "vectors.faiss", "sources.arrow"


def vectors_of(rows: Sequence[Row]) -> np.ndarray:
    return np.stack([np.frombuffer(row["vector"], dtype=np.float32) for row in rows])


class Index(Barrier):
    def configure(self, settings: Settings) -> None:
        self.approximate_from = settings.retrieval.approximate_from

    def __call__(self) -> int:
        from cnl_ray.models.retrieval.index import build_index, save_index

        if next(self._blocks(), None) is None:
            raise JobError(f"no sentence could be embedded: see `reason` and `detail` in {self.result(Embed)}.")
        count = sum(len(shards.read_table(shard, ["number"])) for shard in self.shards("train"))
        with tempfile.TemporaryDirectory() as folder:
            save_index(build_index(self._blocks, count, self.approximate_from), f"{folder}/{INDEX}")
            with pa.ipc.new_file(f"{folder}/{SOURCES}", shards.SOURCES) as writer:
                for shard in shards.list_shards(self.result(Keywords), "train"):
                    writer.write_table(shards.read_table(shard).cast(shards.SOURCES).sort_by("number"))
            Location.parse(folder).copy_to(self.folder)
        return count

    def _blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for shard in self.shards("train"):
            if rows := [row for row in shards.read_table(shard).to_pylist() if not row["reason"]]:
                yield np.array([row["number"] for row in rows]), vectors_of(rows)
