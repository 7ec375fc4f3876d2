"""From a text or a list of tokens, with its spans, to sentences with token spans."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from cnl_ray.core.sentence import Entity, Sentence
from cnl_ray.formats import fields
from cnl_ray.formats.origins import Mark, marked
from cnl_ray.formats.problems import Invalid, Place, shown
from cnl_ray.formats.text.offsets import Body, Span, aligned, covered
from cnl_ray.formats.text.segmentation import Range, segment

SplitAnew = Callable[[Sentence], Sentence] | None
_Spaces = tuple[bool, ...] | None


@dataclass(slots=True)
class Document:
    """A record as its file gives it, before its offsets are trusted."""

    body: Body
    spans: Sequence[Span] = ()
    id: str | None = None  # a text that has one is one sentence already
    doc_id: str | None = None
    words: Sequence[Range] | None = None  # the file's own tokens of a text
    starts: set[int] | None = None  # where the file's own sentences of a text start
    bias: int | None = None  # how far the lines around a text speak for its being tokenised
    wrapped: bool = False  # a paragraph, so several sentences even where it is tokenised
    spaces: _Spaces = None
    incomplete: bool = False
    inclusive: bool | None = False  # None where only the file's evidence can say
    task: int | None = None  # shared by the records that label one text
    rank: tuple[str, bool] | None = None  # the highest of a task's records is used; without one, they add up
    entities: Sequence[Entity] = ()  # those with no offsets to doubt, as from tags
    mark: Mark | None = None

    def all_spans(self) -> list[Span]:
        return [*self.spans, *(Span(((start, end),), label) for start, end, label in self.entities)]

    def sentences(self, place: Place, split_anew: SplitAnew = None) -> list[Sentence]:
        """`split_anew` is for running text alone: a file's own tokens stay."""
        if isinstance(self.body, str):
            found = self._split(self.body, place)
            return list(map(split_anew, found)) if split_anew and self.words is None else found
        entities, lost = _in_tokens(self.body, self.spans and aligned(self.body, self.spans, (), place), int, place)
        return self._one(self.body, [*self.entities, *entities], self.spaces, bool(lost), place)

    def _split(self, text: str, place: Place) -> list[Sentence]:
        """Sentences that never break inside an entity."""
        words, starts = self.words, {0} if self.id else self.starts
        if words is None or starts is None:
            found = segment(fields.text(text, "the text"), self.bias, self.wrapped)
            words, starts = found[0] if words is None else words, found[1] if starts is None else starts
        spans = aligned(text, self.spans, words, place)
        tokens = list(_cut(text, words, (edge for span in spans for part in span.parts for edge in part)))
        offsets = [start for start, _ in tokens]
        entities, lost = _in_tokens(text, spans, lambda at: bisect_left(offsets, at), place)

        change = Counter(entity.start + 1 for entity in entities + lost)
        change.subtract(entity.end for entity in entities + lost)
        inside = list(accumulate(change[at] for at in range(len(tokens))))
        edges = [0, *(at for at in range(1, len(tokens)) if offsets[at] in starts and not inside[at]), len(tokens)]

        by_sentence = defaultdict(list)
        for start, end, label in entities:
            first = edges[bisect_right(edges, start) - 1]
            by_sentence[first].append(Entity(start - first, end - first, label))
        incomplete = {edges[bisect_right(edges, entity.start) - 1] for entity in lost}
        sentences = []
        for first, last in pairwise(edges):
            spaces = tuple(text[end : end + 1].isspace() for _, end in tokens[first:last])
            piece = [text[start:end] for start, end in tokens[first:last]]
            sentences += self._one(piece, by_sentence[first], spaces, first in incomplete, place)
        return sentences

    def _one(
        self, tokens: list[str], entities: list[Entity], spaces: _Spaces, lost: bool, place: Place
    ) -> list[Sentence]:
        """The one gate for every sentence of every format. It lets nothing through where the record is empty."""
        if len(tokens) > fields.MAX_TOKENS:
            raise Invalid(f"a sentence of {len(tokens):,} tokens; the limit is {fields.MAX_TOKENS:,}.")
        if len(entities) > fields.MAX_ENTITIES:
            raise Invalid(f"a sentence with {len(entities):,} entities; the limit is {fields.MAX_ENTITIES:,}.")
        if "" in tokens:
            place.warn("empty_token", "empty tokens are dropped, and the offsets moved to match.")
            moved, tokens, spaces = [0, *accumulate(map(bool, tokens))], list(filter(None, tokens)), None
            entities = [Entity(moved[start], moved[end], label) for start, end, label in entities]
            if any(entity.start == entity.end for entity in entities):
                raise Invalid("an entity covers only empty tokens.")
        sentence = Sentence(tuple(tokens), tuple(entities), self.id, self.doc_id, spaces, self.incomplete or lost)
        if len(entities) > fields.MAX_DEPTH and sentence.depth > fields.MAX_DEPTH:
            raise Invalid(f"entities are nested {sentence.depth} deep; the limit is {fields.MAX_DEPTH}.")
        if len(sentence.entities) < len(entities):
            twice = Counter(entities).most_common(1)[0][0]
            words = shown(" ".join(sentence.words(twice)))
            place.warn("duplicate_entity", f"the entity {words} ({twice.type}) is listed twice; it counts once.")
        if not tokens:
            place.warn("empty_record", "the record has no text; left out.")
        return [marked(sentence, self.mark)] if tokens else []


# What readers yield. A bad record keeps its turn, so that faults are reported in the file's order.
Item = tuple[Place, Document | Invalid]


def attempt(place: Place, read: Callable[..., Iterable[Item]], *arguments: object) -> Iterator[Item]:
    """What `read` yields, and then its fault if it has one."""
    try:
        yield from read(*arguments)
    except Invalid as error:
        yield place, error


def _cut(text: str, tokens: Sequence[Range], edges: Iterable[int]) -> Iterator[Range]:
    """Tokens split wherever a span begins or ends inside one, and without white space at their ends."""
    cuts = sorted(set(edges))
    for start, end in tokens:
        for left, right in pairwise([start, *cuts[bisect_right(cuts, start) : bisect_left(cuts, end)], end]):
            if (piece := text[left:right]).strip():
                yield right - len(piece.lstrip()), left + len(piece.rstrip())


def _in_tokens(body: Body, spans: Sequence[Span], token_at: Callable[[int], int], place: Place) -> list[list[Entity]]:
    """The entities, and the extents of the spans that no entity can stand for."""
    entities, lost = [], []
    for span in spans:
        parts = sorted([(token_at(start), token_at(end)) for start, end in span.parts])
        entity = Entity(parts[0][0], max([end for _, end in parts]), span.label)
        if entity.start == entity.end:
            place.at(span.line).warn("blank_entity", f"an entity ({span.label}) covers only white space; left out.")
        elif len(parts) > 1 and any(left[1] < right[0] for left, right in pairwise(parts)):
            words = shown(covered(body, *span.parts))
            message = f"the entity {words} ({span.label}) has a gap; it is left out, and its sentence is not augmented."
            place.at(span.line).warn("discontinuous_entity", message)
            lost.append(entity)
        else:
            entities.append(entity)
    return [entities, lost]
