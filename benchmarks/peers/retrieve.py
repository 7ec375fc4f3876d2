"""Retrieval over all of the run's sources: embed them, index them, and find the nearest to each.

Ours is the job's whole path, with its shards and its index written to disk and read back. The peer is one call of
sentence-transformers and a flat FAISS index in memory. Both leave out a sentence's copies.
"""

from functools import partial
from typing import Any

import faiss
from sentence_transformers import SentenceTransformer

from cnl_ray.models.loading import default_dtype
from cnl_ray.run import shards
from cnl_ray.run.shards import Row
from peers.bench import Bench
from peers.contest import Side, Work, contest, result

TARGET = 0.9
_LEAST_RECALL = 0.95
_WARM_UP = 32
_SPARE_NEIGHBOURS = 6


class Ours(Side):
    def __init__(self, bench: Bench, sources: list[list[Row]]) -> None:
        self.job, self.sources = bench.scratch_job("retrieve"), sources
        bench.job.folder("keywords").copy_to(self.job.folder("keywords"))
        self.stage = self.job.work("embed")
        self.stage(sources[0][:_WARM_UP])

    def run(self) -> Work:
        embedded = [self.stage(rows) for rows in self.sources]
        for index, rows in enumerate(embedded):
            shards.write_rows(rows, self.stage.schema, self.job.folder("embed") / shards.shard_name("train", index))
        self.job.work("index")()
        retrieve = self.job.work("retrieve")
        found = [row for rows in embedded for row in retrieve(rows)]
        return Work.of([row["tokens"] for row in found], [[other["key"] for other in row["partners"]] for row in found])


class Peer(Side):
    def __init__(self, bench: Bench, sources: list[list[Row]]) -> None:
        self.rows, self.count = [row for rows in sources for row in rows], bench.job.settings.retrieval.top_n
        self.model = SentenceTransformer(bench.job.pretrained("retrieval"), device=str(bench.device))
        self.model.to(default_dtype(bench.device))
        self._search(self.rows[:_WARM_UP])

    def _search(self, rows: list[Row]) -> list[list[int]]:
        texts = [" ".join(row["tokens"]) for row in rows]
        vectors = self.model.encode(texts, normalize_embeddings=True, show_progress_bar=False).astype("float32")
        index = faiss.IndexFlatIP(vectors.shape[1])
        index.add(vectors)
        nearest = index.search(vectors, self.count + _SPARE_NEIGHBOURS)[1].tolist()
        keys = (dict.fromkeys(rows[i]["key"] for i in found if i >= 0) for found in nearest)
        return [
            [key for key in found if key != row["key"]][: self.count] for row, found in zip(rows, keys, strict=True)
        ]

    def run(self) -> Work:
        return Work.of([row["tokens"] for row in self.rows], self._search(self.rows))


def measure(bench: Bench) -> dict[str, dict[str, Any]]:
    sources, options = bench.shards("gold"), bench.job.settings.retrieval
    ours, peer = contest(bench, partial(Ours, bench, sources), partial(Peer, bench, sources))
    found = sum(len(set(a) & set(b)) for a, b in zip(ours.output, peer.output, strict=True))
    recall, count = found / max(1, sum(map(len, peer.output))), len(peer.output)
    figures = {"recall": recall, "top_n": options.top_n, "sentences": count}
    index = "flat" if count < options.approximate_from else "approximate"
    return {"retrieve": result(ours, peer, TARGET, recall >= _LEAST_RECALL, **figures, index=index)}
