"""The barrier before fusion: an index of every source's vector, and a table to look the sources up in."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from cnl_ray.core.errors import JobError
from cnl_ray.files import Location
from cnl_ray.models.index import Block, build_index, load_index, save_index
from cnl_ray.pipeline.job import Job
from cnl_ray.store import shards
from cnl_ray.store.shards import Row

_INDEX, _SOURCES = "vectors.faiss", "sources.arrow"
_SPARE_NEIGHBOURS = 6  # for the sentence itself and its copies
_MOST_NEIGHBOURS = 1024


def _vectors(rows: Sequence[Row]) -> np.ndarray:
    return np.stack([np.frombuffer(row["vector"], dtype=np.float32) for row in rows])


def write_index(job: Job) -> int:
    def blocks() -> Iterator[Block]:
        for shard in shards.list_shards(job.folder("embed"), "train"):
            if rows := [row for row in shards.read_table(shard).to_pylist() if not row["reason"]]:
                yield np.array([row["number"] for row in rows]), _vectors(rows)

    if next(blocks(), None) is None:
        raise JobError(f"no sentence could be embedded: see `detail` in {job.folder('embed')}.")
    count = sum(len(shards.read_table(shard, ["number"])) for shard in shards.list_shards(job.folder("embed"), "train"))
    with tempfile.TemporaryDirectory() as folder:
        save_index(build_index(blocks, count, job.settings.retrieval.approximate_from), f"{folder}/{_INDEX}")
        with pa.ipc.new_file(f"{folder}/{_SOURCES}", shards.SOURCES) as writer:
            for shard in shards.list_shards(job.folder("keywords"), "train"):
                writer.write_table(shards.read_table(shard).cast(shards.SOURCES).sort_by("number"))
        Location.parse(folder).copy_to(job.folder("index"))
    return count


class Neighbours:
    def __init__(self, folder: str, on_gpu: bool) -> None:
        self.index = load_index(str(Path(folder, _INDEX)), on_gpu)
        self.sources = pa.ipc.open_file(pa.memory_map(str(Path(folder, _SOURCES)))).read_all()

    def find(self, rows: Sequence[Row], count: int) -> list[tuple[Row, list[Row]]]:
        """Each embedded row's source, and up to `count` others like it that are no copies of it or of each other."""
        vectors, found = _vectors(rows), []
        depth = min(count + _SPARE_NEIGHBOURS, _MOST_NEIGHBOURS)
        for row, vector, nearest in zip(rows, vectors, self.index.search(vectors, depth)[1], strict=True):
            source = self._source(row["number"])
            partners = self._distinct(source, nearest, count)
            if len(partners) < count and nearest[-1] >= 0:  # its copies crowd the others out
                partners = self._distinct(source, self.index.search(vector[None], _MOST_NEIGHBOURS)[1][0], count)
            found.append((source, partners))
        return found

    def _distinct(self, source: Row, nearest: np.ndarray, count: int) -> list[Row]:
        partners: dict[int, Row] = {}
        for number in nearest[nearest >= 0].tolist():
            if self.sources["key"][number].as_py() != source["key"] and not (other := self._source(number))["reason"]:
                partners.setdefault(other["key"], other)
            if len(partners) == count:
                break
        return list(partners.values())

    def _source(self, number: int) -> Row:
        return dict(self.sources.slice(number, 1).to_pylist()[0])
