"""What a person or a language model has said about single spans."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

Span: TypeAlias = tuple[tuple[str, ...], int, int]  # a sentence's tokens, and bounds in them


class Answer(NamedTuple):
    """A question is the same record, with the vote's guess as its type."""

    tokens: tuple[str, ...]
    start: int
    end: int
    type: str | None  # None: these exact bounds are no entity
    by_model: bool = False

    @property
    def span(self) -> Span:
        return self.tokens, self.start, self.end


def settled(answers: Iterable[Answer]) -> list[Answer]:
    """One for each span, sorted by span. Of two on one span, or two entities that cross, a person's stays before a
    model's, and then the later one."""
    best: dict[Span, Answer] = {}
    for answer in reversed(sorted(answers, key=lambda answer: not answer.by_model)):  # noqa: C413 equals turn too
        best.setdefault(answer.span, answer)
    kept = defaultdict[tuple[str, ...], list[Answer]](list)
    for answer in best.values():
        if not any(_cross(answer, other) for other in kept[answer.tokens]):
            kept[answer.tokens].append(answer)
    return sorted((answer for own in kept.values() for answer in own), key=lambda answer: answer.span)


def _cross(one: Answer, other: Answer) -> bool:
    overlap = one.start < other.start < one.end < other.end or other.start < one.start < other.end < one.end
    return overlap and one.type is not None and other.type is not None
