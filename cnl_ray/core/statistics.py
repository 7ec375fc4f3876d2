"""Counts that describe a corpus, gathered a sentence at a time in flat memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from cnl_ray.core.sentence import Sentence


@dataclass
class CorpusStatistics:
    sentences: int = 0
    tokens: int = 0
    nested_sentences: int = 0
    nested_entities: int = 0
    types: Counter[str] = field(default_factory=Counter)
    depths: Counter[int] = field(default_factory=Counter)  # sentences by depth
    nestings: Counter[tuple[str, str]] = field(default_factory=Counter)  # by (outside, inside) type

    def add(self, sentence: Sentence) -> None:
        self.sentences += 1
        self.tokens += len(sentence.tokens)
        self.depths[depth := sentence.depth] += 1
        for entity in sentence.entities:
            self.types[entity.type] += 1
        if depth > 1 and (pairs := sentence.nestings()):
            self.nested_sentences += 1
            self.nested_entities += len({entity for pair in pairs for entity in pair})
            self.nestings.update((outer.type, inner.type) for outer, inner in pairs)

    def merge(self, other: CorpusStatistics) -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)

    def counting(self, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
        """The same sentences, each added as it passes."""
        for sentence in sentences:
            self.add(sentence)
            yield sentence

    def to_json(self) -> dict[str, Any]:
        matrix: dict[str, dict[str, int]] = {}
        for (outside, inside), count in sorted(self.nestings.items()):
            matrix.setdefault(outside, {})[inside] = count
        return {
            "sentences": self.sentences,
            "tokens": self.tokens,
            "entities": self.types.total(),
            "nested_sentences": self.nested_sentences,
            "nested_entities": self.nested_entities,
            "max_depth": max(self.depths, default=0),
            "types": dict(sorted(self.types.items(), key=lambda item: (-item[1], item[0]))),
            "depths": {str(depth): count for depth, count in sorted(self.depths.items())},
            "label_matrix": matrix,
        }
