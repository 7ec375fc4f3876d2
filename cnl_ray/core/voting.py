"""From scored spans to a sentence's entities."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from cnl_ray.core import cnlc
from cnl_ray.core.sentence import Entity, Sentence

_LIKELY = 0.4  # under a half, since models that disagree on a boundary split their votes


class Span(NamedTuple):
    probability: float
    start: int
    end: int
    types: tuple[str, ...]  # none where it is only suspected to be an entity


def consistent(spans: Iterable[Span], crossing: bool = False) -> tuple[Entity, ...]:
    """The likeliest first, without those that would share or cross a kept span's bounds."""
    kept: dict[tuple[int, int], tuple[str, ...]] = {}
    for _, start, end, types in sorted(spans, reverse=True):
        if crossing or not any(a < start < b < end or start < a < end < b for a, b in kept):
            kept.setdefault((start, end), types)
    return tuple(Entity(*bounds, name) for bounds, types in kept.items() for name in types)


def spans_of(labels: Sequence[str], certainties: Sequence[float]) -> list[Span]:
    """Composite labels as spans, each as certain as its least certain word."""
    found = Sentence(tuple(labels), cnlc.decode(labels)).types_by_span()
    return [Span(min(certainties[start:end]), start, end, types) for (start, end), types in found.items()]


def vote(readings: Iterable[tuple[float, Iterable[Span]]]) -> list[Span]:
    """The weighted mean of several readings of one sentence. A span that a reading lacks counts as 0 there."""
    sums: defaultdict[tuple[int, int, tuple[str, ...]], float] = defaultdict(float)
    total = 0.0
    for weight, spans in readings:
        total += weight
        for (start, end, types), probability in {span[1:]: span.probability for span in sorted(spans)}.items():
            sums[start, end, types] += weight * probability
    return [Span(value / total, *key) for key, value in sums.items()]


def relabel(sentence: Sentence, spans: Iterable[Span]) -> tuple[Sentence, float]:
    """The sentence with the likely spans that lie in its other words, and the expected mistakes an entity.

    Its own entities are trusted. A span that reaches out of one counts against it.
    """
    known, found, mistakes = sentence.outermost(), [], 0.0
    for span in spans:
        touched = [entity for entity in known if entity.start < span.end and span.start < entity.end]
        if not touched:
            is_kept = bool(span.types) and span.probability >= _LIKELY
            mistakes += 1 - span.probability if is_kept else span.probability
            found += [span] * is_kept
        elif span.start < touched[0].start or span.end > touched[0].end:
            mistakes += span.probability
    labelled = replace(sentence, entities=sentence.entities + consistent(found))
    return labelled, mistakes / (1 + len(labelled.entities))
