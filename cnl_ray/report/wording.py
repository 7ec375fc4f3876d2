"""How varied a corpus's wording is, and how much of it another corpus lacks. Case is ignored throughout."""

from __future__ import annotations

import random
from itertools import pairwise

from cnl_ray.core.sentence import Sentence
from cnl_ray.files import Json
from cnl_ray.report.sketches import Sample, Seen

_UNITS = ("words", "word_pairs", "mentions")
_SAMPLED_SENTENCES = 2000
_join = "\x1f".join  # not a space, which a token may hold


class Wording:
    def __init__(self, rng: random.Random, reference: Wording | None = None) -> None:
        self._reference = reference
        self._seen = {unit: Seen() for unit in _UNITS}
        self._occurrences = dict.fromkeys(_UNITS, 0)
        self._new = dict.fromkeys(_UNITS, 0.0)
        self._sample: Sample[list[str]] = Sample(_SAMPLED_SENTENCES, rng)

    def add(self, sentence: Sentence) -> None:
        words = [token.casefold() for token in sentence.tokens]
        pairs = list(map(_join, pairwise(words)))
        mentions = [_join(words[entity.start : entity.end]) for entity in sentence.entities]
        self._sample.add(pairs)
        for unit, keys in zip(_UNITS, (words, pairs, mentions), strict=True):
            self._seen[unit].add(keys)
            self._occurrences[unit] += len(keys)
            if self._reference:
                self._new[unit] += self._reference._seen[unit].count_absent(keys)

    def merge(self, other: Wording) -> None:
        self._sample.merge(other._sample)
        for unit in _UNITS:
            self._seen[unit].merge(other._seen[unit])
            self._occurrences[unit] += other._occurrences[unit]
            self._new[unit] += other._new[unit]

    def detached(self) -> Wording:
        """For merging into another, without the weight of its reference."""
        self._reference = None
        return self

    def sampled_pairs(self) -> list[str]:
        return [pair for pairs in self._sample.items() for pair in pairs]

    def to_json(self) -> Json:
        figures: Json = {}
        estimated = []
        for unit, seen in self._seen.items():
            figures[f"distinct_{unit}"] = seen.distinct()
            if not seen.exact:
                estimated.append(f"distinct_{unit}")
            if self._reference:
                figures[f"new_{unit}"] = min(1.0, self._new[unit] / max(self._occurrences[unit], 1))
                if not self._reference._seen[unit].exact:
                    estimated.append(f"new_{unit}")
        return figures | {"estimated": estimated}


def pair_variety(gold: Wording, silver: Wording) -> Json | None:
    """The share of distinct word pairs, in samples of one size because it falls as a text grows."""
    samples = {"gold": gold.sampled_pairs(), "silver": silver.sampled_pairs()}
    size = min(map(len, samples.values()))
    if not size:
        return None
    return {"sampled_pairs": size} | {name: len(set(pairs[:size])) / size for name, pairs in samples.items()}
