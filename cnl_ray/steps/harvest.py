"""The best of the newly labelled sentences become sources beside gold."""

import heapq

from cnl_ray.config import Settings
from cnl_ray.core import cnlc
from cnl_ray.core.filters import text_key
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.step import Amounts, Work
from cnl_ray.run import shards
from cnl_ray.run.shards import Row
from cnl_ray.steps.select import Guarded, value_of

_SPLIT = "train-harvest"  # its shards sort after gold's


class Harvest(Guarded):
    def configure(self, settings: Settings) -> None:
        super().configure(settings)
        self.sentences, self.max_doubt = settings.harvest.sentences, settings.selection.max_doubt
        self.shard_size = settings.data.shard_size

    def work(self, rows: float, amounts: Amounts) -> Work:
        return Work(min(rows, self.sentences))

    def __call__(self) -> int:
        """Holds the best rows so far, never all."""
        profile, known = self.profile, set(self.corpus_keys().tolist())
        guarded = self.held_out()
        best: list[tuple[float, int, Row]] = []
        for row in self.rows():
            if row["reason"] or row["doubt"] > self.max_doubt or (key := text_key(row["tokens"])) in known:
                continue
            has_tags = profile.labels.keys() >= set(cnlc.encode(Sentence.from_row(row)))  # the generator has no others
            if has_tags and not guarded.copied(row["tokens"]):
                known.add(key)
                heapq.heappush(best, (value_of(row, profile), key, row))
            if len(best) > self.sentences:
                known.remove(heapq.heappop(best)[1])
        ordered = (row | {"key": key} for _, key, row in sorted(best, key=lambda item: item[1]))
        rows = (row | {"number": number} for number, row in enumerate(ordered, profile.sources))
        size = shards.shard_size(max(len(best), 1), self.shard_size)
        return shards.write_split(rows, shards.GOLD, self.folder, _SPLIT, size)
