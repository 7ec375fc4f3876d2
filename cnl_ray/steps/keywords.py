"""Adds `keywords`: the words that a source's entities attend to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from cnl_ray.config import Settings
from cnl_ray.core.keywords import choose_keywords
from cnl_ray.core.language import stop_words
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.run import shards
from cnl_ray.run.shards import Row
from cnl_ray.steps.drafting import Drafting, set_aside_too_long
from cnl_ray.steps.train_tagger import TrainTagger

if TYPE_CHECKING:
    from cnl_ray.models.checks import Described


class Keywords(Drafting):
    schema, splits = shards.SOURCES, ("train", "dev")

    def configure(self, settings: Settings) -> None:
        own = settings.keywords
        self.method, self.share, self.layers, self.sink = own.method, own.share, own.layers, own.sink
        self.language, self.seed = settings.language, settings.seed

    def fault(self, model: Described, labels: Sequence[str]) -> str | None:
        depth = model.config.num_hidden_layers
        if not any(-depth <= layer < depth for layer in self.layers):
            return f"it has {depth} layers, and keywords.layers names none of them"
        return None

    def load(self) -> None:
        from cnl_ray.models.recognisers.attention import AttentionReader

        self.reader = AttentionReader(self.trained(TrainTagger), self.layers, self.device)
        self.stop_words = stop_words(self.language, self.profile.words)

    def __call__(self, rows: list[Row]) -> list[Row]:
        rows, results = set_aside_too_long(rows, lambda row: self.reader.fits(row["tokens"]), "tagger")
        if self.method == "attention":
            maps = self.reader.read([row["tokens"] for row in rows])
        else:
            generators = (np.random.default_rng(seed_for(self.seed, row["key"])) for row in rows)
            maps = [
                rng.random((len(row["tokens"]),) * 2) * self.sink for rng, row in zip(generators, rows, strict=True)
            ]
        for row, attention in zip(rows, maps, strict=True):
            keywords = choose_keywords(Sentence.from_row(row), attention, self.stop_words, self.share, self.sink)
            results.append(row | {"keywords": keywords})
        return sorted(results, key=lambda row: row["number"])
