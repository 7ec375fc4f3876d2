"""How much a sentence has to teach a model that has seen the gold corpus."""

import math
from collections import Counter
from collections.abc import Container, Sequence
from itertools import pairwise

from cnl_ray.core.sentence import Sentence

_MOST_RARITY = 3.0
_NESTED = 1.5  # times a flat entity
_DISTANCE = 0.5
_DOUBT = 2.0


def rarity(name: str, types: Counter[str]) -> float:
    """1 for the commonest type, 2 for one with a quarter of its entities."""
    return math.sqrt(max(types.values()) / max(types[name], 1))


def samples_for(source: Sentence, samples: int, types: Counter[str], boost: float) -> int:
    """Up to `boost` times as many for a sentence with a rare type."""
    return round(samples * min(boost, max(rarity(entity.type, types) for entity in source.entities)))


def value(
    sentence: Sentence, sources: Sequence[Sequence[str]], doubt: float, types: Counter[str], seen: Container[str]
) -> float:
    """More for many entities, rare types, nesting, unseen words and distance from the sources; less for doubt."""

    def unseen(words: Sequence[str]) -> float:
        return sum(word not in seen for word in words) / len(words)

    nested = sentence.nested_entities()
    entities = sum(
        min(_MOST_RARITY, rarity(entity.type, types))
        * (_NESTED if entity in nested else 1)
        * (1 + unseen(sentence.words(entity)))
        for entity in sentence.entities
    )
    pairs, old_pairs = set(pairwise(sentence.tokens)), {pair for tokens in sources for pair in pairwise(tokens)}
    distance = len(pairs - old_pairs) / max(len(pairs), 1)
    return math.log1p(entities) + unseen(sentence.tokens) + _DISTANCE * distance - _DOUBT * doubt
