"""What kind of error each wrong or lacking entity is."""

from collections.abc import Iterator
from typing import NamedTuple

from cnl_ray.core.sentence import Entity, Sentence

KINDS = ("missed", "invented", "wrong_type", "wrong_bounds")


class Mistake(NamedTuple):
    kind: str
    gold: Entity | None
    predicted: Entity | None


def mistakes(truth: Sentence, guess: Sentence) -> Iterator[Mistake]:
    """Each entity is in at most one. Those with equal bounds pair first, then those of a type that overlap most."""
    lacking, wrong = set(truth.entities) - set(guess.entities), set(guess.entities) - set(truth.entities)
    pairs = [(true, other) for true in lacking for other in wrong if _overlap(true, other) > 0]
    for true, other in sorted(pairs, key=lambda pair: (-_overlap(*pair), pair)):
        if true in lacking and other in wrong and (true[:2] == other[:2] or true.type == other.type):
            lacking.remove(true)
            wrong.remove(other)
            yield Mistake("wrong_bounds" if true.type == other.type else "wrong_type", true, other)
    yield from (Mistake("missed", true, None) for true in sorted(lacking))
    yield from (Mistake("invented", None, other) for other in sorted(wrong))


def _overlap(one: Entity, other: Entity) -> float:
    """The share of their joint extent that both cover."""
    both = min(one.end, other.end) - max(one.start, other.start)
    return both / max(max(one.end, other.end) - min(one.start, other.start), 1)
