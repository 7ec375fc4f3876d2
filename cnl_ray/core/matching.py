"""Which predictions are of which gold sentences, by their text: order, tokens and sentence ends may all differ."""

import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from cnl_ray.core.sentence import Entity, Sentence


class Matching(NamedTuple):
    pairs: list[tuple[Sentence, Sentence]]  # the truth and its prediction, on the same tokens
    unpredicted: list[Sentence]  # of gold
    spare: list[Sentence]  # of the predictions


def match(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> Matching:
    """Pairs the shortest runs of neighbours that spell the same, white space aside."""
    wanted, offered = (["".join(map(_letters, each.tokens)) or " " for each in side] for side in (gold, predicted))
    by_text, by_name = defaultdict[str, list[int]](list), defaultdict[str | None, list[int]](list)
    for at, sentence in enumerate(predicted):
        by_text[offered[at]].append(at)
        for name in filter(None, {sentence.id, sentence.doc_id}):  # a record's id becomes its sentences' doc_id
            by_name[name].append(at)
    texts, free = sorted(by_text), set(range(len(predicted)))

    def starts(first: int, following: int) -> Iterator[int]:
        """The likeliest first, since a text may stand several times with other labels."""
        text, document = wanted[first], gold[first].doc_id
        yield from by_name.get(gold[first].id, ())
        if document in by_name and (following not in free or predicted[following].doc_id != document):
            yield from (at for at in by_text.get(text, ()) if predicted[at].doc_id == document)
        yield following
        for rank in range(bisect_left(texts, text), bisect_left(texts, text + "\U0010ffff")):  # itself, then longer
            yield from by_text[texts[rank]]
        yield from chain.from_iterable(by_text.get(text[:length], ()) for length in range(len(text) - 1, 0, -1))

    def run_from(first: int, start: int) -> tuple[slice, range] | None:
        ours, theirs, last, end = wanted[first], offered[start], first + 1, start + 1
        while ours != theirs:
            if ours.startswith(theirs) and end in free:
                ours, theirs, end = ours[len(theirs) :], offered[end], end + 1
            elif theirs.startswith(ours) and last < len(wanted):
                ours, theirs, last = wanted[last], theirs[len(ours) :], last + 1
            else:
                return None
        return slice(first, last), range(start, end)

    pairs, unpredicted, first, following = [], [], 0, 0
    while first < len(gold):
        if found := next(filter(None, (run_from(first, at) for at in starts(first, following) if at in free)), None):
            pairs.append(_on_the_same_tokens(gold[found[0]], [predicted[at] for at in found[1]]))
            free.difference_update(found[1])
            first, following = found[0].stop, found[1].stop
        else:
            unpredicted.append(gold[first])
            first += 1
    return Matching(pairs, unpredicted, [predicted[at] for at in sorted(free)])


def _letters(token: str) -> str:
    return "".join(unicodedata.normalize("NFD", token).split())


def _on_the_same_tokens(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> tuple[Sentence, Sentence]:
    """Gold's tokens, cut where a predicted entity begins or ends inside one. So only the same characters are right."""
    if len(gold) == len(predicted) == 1 and gold[0].tokens == predicted[0].tokens:
        return gold[0], predicted[0]
    (text, edges, true), (_, _, guessed) = _in_characters(gold), _in_characters(predicted)
    edges = sorted({*edges, *(edge for entity in guessed for edge in entity[:2])})
    tokens = tuple(unicodedata.normalize("NFC", text[start:end]) for start, end in pairwise(edges))

    def holding(entities: list[Entity]) -> Sentence:
        moved = (Entity(bisect_left(edges, start), bisect_left(edges, end), name) for start, end, name in entities)
        return Sentence(tokens, tuple(moved), gold[0].id)

    return holding(true), holding(guessed)


def _in_characters(sentences: Sequence[Sentence]) -> tuple[str, list[int], list[Entity]]:
    """Their joint text without white space, and the edges of its tokens and its entities in that."""
    pieces = [_letters(token) for sentence in sentences for token in sentence.tokens]
    edges = list(accumulate(map(len, pieces), initial=0))
    firsts = accumulate((len(sentence.tokens) for sentence in sentences), initial=0)
    entities = [
        Entity(edges[first + start], edges[first + end], name)
        for first, sentence in zip(firsts, sentences, strict=False)
        for start, end, name in sentence.entities
    ]
    return "".join(pieces), edges, entities
