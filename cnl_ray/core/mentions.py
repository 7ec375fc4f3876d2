"""Mention replacement: swap an entity, with all that is nested in it, for another of its type."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence

from cnl_ray.core.seeding import rng_for
from cnl_ray.core.sentence import Entity, Sentence

_REPLACED_COPIES = 5


def cut_out(sentence: Sentence, entity: Entity) -> Sentence:
    """The entity as a sentence of its own, with what is nested in it."""
    inner = (e for e in sentence.entities if entity.contains(e))
    shifted = tuple(Entity(e.start - entity.start, e.end - entity.start, e.type) for e in inner)
    return Sentence(sentence.words(entity), shifted)


def replace(sentence: Sentence, entity: Entity, mention: Sentence) -> Sentence:
    """Put `mention` in the entity's place; the spans around it stretch to fit."""
    growth = len(mention.tokens) - (entity.end - entity.start)
    entities = [Entity(e.start + entity.start, e.end + entity.start, e.type) for e in mention.entities]
    for other in sentence.entities:
        if not entity.contains(other):
            start = other.start + growth * (other.start >= entity.end)
            entities.append(Entity(start, other.end + growth * (other.end >= entity.end), other.type))
    tokens = sentence.tokens[: entity.start] + mention.tokens + sentence.tokens[entity.end :]
    return Sentence(tokens, tuple(entities))


class MentionPool:
    """The distinct mentions of well-nested sentences, by type. A type's `names`, however few, get half its draws."""

    def __init__(self, sentences: Iterable[Sentence], names: Iterable[Sentence] = ()) -> None:
        self.by_type, self.names = _by_type(sentences), _by_type(names)

    def vary(self, sentence: Sentence, rng: random.Random, share: float = 0.5, inner: bool = False) -> Sentence:
        """A copy with about `share` of its outermost entities replaced, and at least one.

        With `inner`, an entity that holds others has one of those replaced instead, half of the time.
        """
        outermost = sentence.outermost()
        chosen = [entity for entity in outermost if rng.random() < share] or [rng.choice(outermost)]
        nestings = sentence.nestings() if inner else []
        for entity in reversed(chosen):
            inside = [held for holder, held in nestings if holder == entity]
            if inside and rng.random() < 0.5:
                entity = rng.choice(inside)
            mentions, names = self.by_type.get(entity.type), self.names.get(entity.type)
            if names and (not mentions or rng.random() < 0.5):
                mentions = names
            if mentions:
                sentence = replace(sentence, entity, rng.choice(mentions))
        return sentence


def replaced_mentions(gold: Sequence[Sentence], seed: int) -> list[Sentence]:
    usable = [sentence for sentence in gold if sentence.entities and not sentence.crosses and not sentence.incomplete]
    pool, rng = MentionPool(usable), rng_for(seed, "mentions")
    return [pool.vary(sentence, rng) for sentence in usable for _ in range(_REPLACED_COPIES)]


def _by_type(sentences: Iterable[Sentence]) -> dict[str, list[Sentence]]:
    found: dict[str, dict[Sentence, None]] = defaultdict(dict)
    for sentence in sentences:
        for entity in sentence.entities:
            found[entity.type][cut_out(sentence, entity)] = None
    return {name: list(mentions) for name, mentions in found.items()}


def moved_context(positions: Iterable[int], sentence: Sentence, varied: Sentence) -> list[int]:
    """Where words that lie outside the sentence's entities stand in its varied copy."""
    moved = dict(zip(_context(sentence), _context(varied), strict=True))
    return [moved[position] for position in positions]


def _context(sentence: Sentence) -> list[int]:
    inside = {position for entity in sentence.entities for position in range(entity.start, entity.end)}
    return [position for position in range(len(sentence.tokens)) if position not in inside]
