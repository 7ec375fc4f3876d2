"""The best of the newly labelled sentences become sources beside gold."""

import heapq

from cnl_ray.core import cnlc
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.work import Barrier
from cnl_ray.steps.select import corpus_keys, held_out, value_of
from cnl_ray.store import shards
from cnl_ray.store.profile import Profile
from cnl_ray.store.shards import Row

_SPLIT = "train-harvest"  # its shards sort after gold's


class Harvest(Barrier):
    settings = ("harvest.sentences", "selection.max_doubt", "selection.near_copy", "data.shard_size")

    def __call__(self) -> int:
        """Holds the best rows so far, never all."""
        profile, known = Profile.load(self.result("gold")), set(corpus_keys(self).tolist())
        guarded = held_out(self)
        best: list[tuple[float, int, Row]] = []
        for row in self.rows():
            if row["reason"] or row["key"] in known or row["doubt"] > self.options.selection.max_doubt:
                continue
            has_tags = profile.labels.keys() >= set(cnlc.encode(Sentence.from_row(row)))  # the generator has no others
            if has_tags and not guarded.copied(row["tokens"]):
                known.add(row["key"])
                heapq.heappush(best, (value_of(row, profile), row["key"], row))
            if len(best) > self.options.harvest.sentences:
                known.remove(heapq.heappop(best)[1])
        ordered = (row for _, _, row in sorted(best, key=lambda item: item[1]))
        rows = (row | {"number": number} for number, row in enumerate(ordered, profile.sources))
        size = shards.shard_size(max(len(best), 1), self.options.data.shard_size)
        return shards.write_split(rows, shards.GOLD, self.folder, _SPLIT, size)
