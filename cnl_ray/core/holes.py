"""Words of a sentence that a masked language model is to say differently."""

import random
from collections.abc import Container, Sequence
from itertools import pairwise

from cnl_ray.core.mentions import replace
from cnl_ray.core.sentence import Entity, Sentence

Hole = tuple[int, int]

_CHARACTERS_A_WORD = 2  # where the corpus has a token a character
_LONGEST_NAME = 3


def draw_holes(
    sentence: Sentence,
    stop_words: Container[str],
    by_character: bool,
    shares: tuple[float, float],
    rng: random.Random,
) -> list[Hole]:
    """At least one where there is a content word. `shares` are of those outside entities and inside them."""
    edges = sorted({0, len(sentence.tokens), *(edge for entity in sentence.entities for edge in entity[:2])})
    chances: dict[Hole, float] = {}
    for start, end in pairwise(edges):  # no hole lies across an entity's edge
        inside = any(entity.start <= start and end <= entity.end for entity in sentence.entities)
        is_name = inside and end - start <= _LONGEST_NAME
        width = (end - start if is_name else _CHARACTERS_A_WORD) if by_character else 1
        for first in range(start, end - width + 1, width):
            word = "".join(sentence.tokens[first : first + width])
            if word[0].isalpha() and word.casefold() not in stop_words and shares[inside]:
                chances[first, first + width] = shares[inside]
    return [hole for hole, chance in chances.items() if rng.random() < chance] or rng.sample([*chances], bool(chances))


def refilled(sentence: Sentence, holes: Sequence[Hole], words: Sequence[Sequence[str]]) -> Sentence:
    """Each hole has its new words, and the labels of its old ones."""
    for (start, end), own in reversed(list(zip(holes, words, strict=True))):
        same = tuple(Entity(0, len(own), entity.type) for entity in sentence.entities if entity[:2] == (start, end))
        sentence = replace(sentence, Entity(start, end, ""), Sentence(tuple(own), same))
    return sentence
