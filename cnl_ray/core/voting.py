"""From scored spans to a sentence's entities."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from cnl_ray.core import cnlc, metrics
from cnl_ray.core.sentence import Entity, Sentence

_LIKELY = 0.4  # under a half, since models that disagree on a boundary split their votes
_SHARES = tuple(tenths / 10 for tenths in range(11))


class Span(NamedTuple):
    probability: float
    start: int
    end: int
    types: tuple[str, ...]  # none where it is only suspected to be an entity

    def moved(self, offset: int) -> "Span":
        return self._replace(start=self.start + offset, end=self.end + offset)


class Ballot(NamedTuple):
    """How the readings of a tagger and its voters are counted."""

    voter_share: float = 0.5  # of all voters together
    threshold: float = _LIKELY

    def tally(self, readings: Sequence[Iterable[Span]]) -> list[Span]:
        tagger, *voters = readings
        others = [(self.voter_share / len(voters), reading) for reading in voters]
        return vote([(1 - self.voter_share if voters else 1.0, tagger), *others])

    def likely(self, spans: Iterable[Span]) -> list[Span]:
        return [span for span in spans if span.types and span.probability >= self.threshold]


Readings: TypeAlias = Sequence[Sequence[list[Span]]]  # of each sentence, by each member of a vote


def error(ballot: Ballot, readings: Readings, truth: Sequence[Sentence]) -> float:
    """The squared error of its probabilities, less a constant."""
    total = 0.0
    for own, sentence in zip(readings, truth, strict=True):
        true = {(*bounds, types) for bounds, types in sentence.types_by_span().items()}
        total += sum(span[0] ** 2 - 2 * span[0] * (span[1:] in true) for span in ballot.tally(own) if span.types)
    return total


def weighed(readings: Readings, truth: Sequence[Sentence]) -> tuple[Ballot, dict[str, float]]:
    """The ballot whose probabilities are nearest the truth, which is steadier than the best F1; and three F1s."""

    def f1(ballot: Ballot) -> float:
        found = [labelled(s, ballot.likely(ballot.tally(own))) for own, s in zip(readings, truth, strict=True)]
        return float(metrics.f1(metrics.match_counts(truth, found).sum(0)))

    best = min(map(Ballot, _SHARES), key=lambda ballot: error(ballot, readings, truth))
    return best, {"tagger": f1(Ballot(0.0)), "voters": f1(Ballot(1.0)), "vote": f1(best)}


def labelled(sentence: Sentence, spans: Sequence[Span], crossing: bool = False) -> Sentence:
    """With the consistent ones of these spans as its entities, and their probabilities."""
    entities = consistent(spans, crossing)
    chances = {Entity(start, end, name): chance for chance, start, end, types in sorted(spans) for name in types}
    return replace(
        sentence, entities=entities, probabilities={entity: round(chances[entity], 4) for entity in entities}
    )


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


def relabel(sentence: Sentence, spans: Iterable[Span], threshold: float = _LIKELY) -> tuple[Sentence, float]:
    """The sentence with the likely spans that lie in its other words, and the expected mistakes an entity.

    Its own entities are trusted. A span that reaches out of one counts against it.
    """
    known, found, mistakes = sentence.outermost(), [], 0.0
    for span in spans:
        touched = [entity for entity in known if entity.start < span.end and span.start < entity.end]
        if not touched:
            is_kept = bool(span.types) and span.probability >= threshold
            mistakes += 1 - span.probability if is_kept else span.probability
            found += [span] * is_kept
        elif span.start < touched[0].start or span.end > touched[0].end:
            mistakes += span.probability
    whole = replace(sentence, entities=sentence.entities + consistent(found))
    return whole, mistakes / (1 + len(whole.entities))
