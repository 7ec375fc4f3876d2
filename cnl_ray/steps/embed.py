"""Adds `vector`."""

from cnl_ray.engine.step import Map
from cnl_ray.run import shards
from cnl_ray.run.shards import Row


class Embed(Map):
    models = {"retrieval": "embedder"}
    schema = shards.EMBEDDINGS

    def load(self) -> None:
        from cnl_ray.models.retrieval.embedder import Embedder

        self.embedder = Embedder(self.space.pretrained("retrieval"), self.device)

    def __call__(self, rows: list[Row]) -> list[Row]:
        sentences = [row["tokens"] for row in rows]
        vectors = self.memory.whole(lambda: [each.tobytes() for each in self.embedder.embed(sentences)], sentences)
        return [row | {"vector": vector} for row, vector in zip(rows, vectors, strict=True)]
