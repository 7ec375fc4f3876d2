"""Adds `partners`: sources like this one, which are no copies of it or of each other."""

import os

import numpy as np
import pyarrow as pa

from cnl_ray.config import Settings
from cnl_ray.engine.step import Map
from cnl_ray.run import shards
from cnl_ray.run.shards import Row
from cnl_ray.steps.index import INDEX, SOURCES, Index, vectors_of

_SPARE_NEIGHBOURS = 6  # for the sentence itself and its copies
_MOST_NEIGHBOURS = 1024


class Retrieve(Map):
    schema = shards.PAIRED

    def configure(self, settings: Settings) -> None:
        self.top_n, self.approximate_from = settings.retrieval.top_n, settings.retrieval.approximate_from

    def gpu_share(self, sources: int) -> float:
        return self.least_gpu if sources >= self.approximate_from else 0  # a large index is a model

    def load(self) -> None:
        from cnl_ray.models.retrieval.index import load_index

        folder = self.space.fetch(self.result(Index))
        self.index = load_index(f"{folder}/{INDEX}", on_gpu=bool(os.environ.get("CUDA_VISIBLE_DEVICES")))
        self.sources = pa.ipc.open_file(pa.memory_map(f"{folder}/{SOURCES}")).read_all()

    def __call__(self, rows: list[Row]) -> list[Row]:
        vectors, count, found = vectors_of(rows), self.top_n, []
        depth = min(count + _SPARE_NEIGHBOURS, _MOST_NEIGHBOURS)
        for row, vector, nearest in zip(rows, vectors, self.index.search(vectors, depth)[1], strict=True):
            source = self._source(row["number"])
            partners = self._distinct(source, nearest, count)
            if len(partners) < count and nearest[-1] >= 0:  # its copies crowd the others out
                partners = self._distinct(source, self.index.search(vector[None], _MOST_NEIGHBOURS)[1][0], count)
            found.append(source | {"partners": partners})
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
