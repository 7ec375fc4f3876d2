"""Adds `keywords`: the words that a source's entities attend to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cnl_ray.core.keywords import choose_keywords
from cnl_ray.core.language import stop_words
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.steps.drafting import Drafting, set_aside_too_long
from cnl_ray.store import shards
from cnl_ray.store.shards import Row


class Keywords(Drafting):
    settings = ("keywords.method", "keywords.share", "keywords.layers", "keywords.sink", "language", "seed")
    schema, splits = shards.SOURCES, ("train", "dev")

    @classmethod
    def fault(cls, options: Any, model: Any, labels: Sequence[str]) -> str | None:
        depth = model.config.num_hidden_layers
        if not any(-depth <= layer < depth for layer in options.keywords.layers):
            return f"it has {depth} layers, and keywords.layers names none of them"
        return None

    def load(self) -> None:
        from cnl_ray.models.taggers.attention import AttentionReader

        self.reader = AttentionReader(self.trained("tagger"), self.options.keywords.layers, self.device)
        self.stop_words = stop_words(self.options.language, self.profile.words)

    def __call__(self, rows: list[Row]) -> list[Row]:
        rows, results = set_aside_too_long(rows, lambda row: self.reader.fits(row["tokens"]), "tagger")
        options = self.options.keywords
        if options.method == "attention":
            maps = self.reader.read([row["tokens"] for row in rows])
        else:
            generators = (np.random.default_rng(seed_for(self.options.seed, row["key"])) for row in rows)
            maps = [
                rng.random((len(row["tokens"]),) * 2) * options.sink for rng, row in zip(generators, rows, strict=True)
            ]
        for row, attention in zip(rows, maps, strict=True):
            keywords = choose_keywords(Sentence.from_row(row), attention, self.stop_words, options.share, options.sink)
            results.append(row | {"keywords": keywords})
        return sorted(results, key=lambda row: row["number"])
