"""Adds `vector`."""

from cnl_ray.engine.work import Map
from cnl_ray.store import shards
from cnl_ray.store.shards import Row


class Embed(Map):
    models = {"retrieval": "embedder"}
    schema = shards.EMBEDDINGS

    def load(self) -> None:
        from cnl_ray.models.retrieval.embedder import Embedder

        self.embedder = Embedder(self.space.pretrained("retrieval"), self.device)

    def __call__(self, rows: list[Row]) -> list[Row]:
        vectors = self.embedder.embed([row["tokens"] for row in rows])
        return [row | {"vector": vector.tobytes()} for row, vector in zip(rows, vectors, strict=True)]
