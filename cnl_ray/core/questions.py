"""Which spans to ask about, and what the answers make of a sentence."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from cnl_ray.core import answers
from cnl_ray.core.answers import Answer
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import Span, consistent

Bounds = tuple[int, int]
_SURE = 0.9  # the probability of a span's likeliest class, "none" included
_A_SENTENCE = 8  # spans that are kept in mind as questions
_SAME_WORDS = 2  # questions
_POOL = 20  # times the count: the most doubtful, among which variety chooses
_PERSONS_WEIGHT = 2.0  # in the loss, beside 1 for a span that the vote is sure of


@dataclass(frozen=True)
class Lesson(Sentence):
    """A sentence of which some spans count more in the loss than others, or not at all."""

    weights: Mapping[Bounds, float] = field(default_factory=dict, compare=False)

    def unsure_words(self) -> set[int]:
        """Those in a span that does not count, unless a person has put them in an entity."""
        unsure = {word for (start, end), weight in self.weights.items() if not weight for word in range(start, end)}
        answered = (entity for entity in self.entities if self.weights.get(entity[:2]) == _PERSONS_WEIGHT)
        return unsure.difference(*(range(entity.start, entity.end) for entity in answered))


def least_certain(spans: Iterable[Span], most: int | None = _A_SENTENCE) -> list[Span]:
    """For each place in a reading its likeliest class, which has no types where it is "none". The unlikeliest first."""
    places = defaultdict[Bounds, list[Span]](list)
    for span in spans:
        places[span.start, span.end].append(span)
    nones = {bounds: Span(1 - sum(span.probability for span in own), *bounds, ()) for bounds, own in places.items()}
    return sorted(max(nones[bounds], *own) for bounds, own in places.items())[:most]


def most_telling(
    doubts: Iterable[tuple[tuple[str, ...], Iterable[Span]]], count: int, closed: Container[answers.Span] = ()
) -> list[Answer]:
    """The least certain first: none that overlaps another, and few with the same words."""
    found = ((span, tokens) for tokens, own in doubts for span in own if (tokens, span.start, span.end) not in closed)
    chosen, asked, taken = list[Answer](), Counter[str](), set[tuple[tuple[str, ...], int]]()
    for (_, start, end, types), tokens in heapq.nsmallest(_POOL * count, found):
        words, places = " ".join(tokens[start:end]).casefold(), {(tokens, word) for word in range(start, end)}
        if len(chosen) < count and asked[words] < _SAME_WORDS and taken.isdisjoint(places):
            chosen.append(Answer(tokens, start, end, types[0] if types else None))
            asked[words] += 1
            taken |= places
    return chosen


def corrected(spans: Iterable[Span], given: Sequence[Answer]) -> list[Span]:
    """A reading in which the answers are certain, without what they rule out."""
    answered = {(answer.start, answer.end) for answer in given}
    certain = [Span(1.0, answer.start, answer.end, (answer.type,)) for answer in given if answer.type]

    def stands(start: int, end: int) -> bool:
        return (start, end) not in answered and not any(
            a < start < b < end or start < a < end < b for _, a, b, _ in certain
        )

    return certain + [span for span in spans if stands(span.start, span.end)]


def lesson(spans: Iterable[Span], given: Sequence[Answer], threshold: float) -> Lesson:
    """The answers, and what the vote is sure of. Its other doubts are not taken for true."""
    reading = corrected(spans, given)
    weights = {(span.start, span.end): 0.0 for span in least_certain(reading, None) if span.probability < _SURE}
    weights |= {(answer.start, answer.end): 1.0 if answer.by_model else _PERSONS_WEIGHT for answer in given}
    likely = (span for span in reading if span.types and span.probability >= threshold)
    return Lesson(given[0].tokens, consistent(likely), weights=weights)
