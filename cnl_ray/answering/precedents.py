"""How gold labels the words that a question is about."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cnl_ray.core.answers import Answer, Span
from cnl_ray.core.seeding import rng_for, sample_stream
from cnl_ray.core.sentence import Sentence

_MOST_SENTENCES = 20_000
_COMMON_SHARE, _COMMON_TIMES = 0.1, 10  # a word beyond both, such as "the", says nothing about an entity


class Precedent(NamedTuple):
    example: Answer
    times: int
    is_exact: bool  # else an entity that shares a word with the span


class Precedents:
    def __init__(self, train: Iterable[Sentence]) -> None:
        self.sentences = sample_stream(train, _MOST_SENTENCES, rng_for("precedents"))
        self._places = defaultdict[str, list[tuple[Sentence, int]]](list)
        for sentence in self.sentences:
            for place, token in enumerate(sentence.tokens):
                self._places[token.casefold()].append((sentence, place))

    def of(self, span: Span) -> list[Precedent]:
        """Each label of the same words, case aside, commonest first. Then the entities with their rarest word, which
        show where gold draws the bounds."""
        tokens, start, end = span
        words = _folded(tokens[start:end])
        if not (known := [word for word in words if word in self._places]):
            return []
        rarest = min(known, key=lambda word: len(self._places[word]))
        is_common = len(self._places[rarest]) > max(_COMMON_SHARE * len(self.sentences), _COMMON_TIMES)
        others = [] if is_common else _by_type(self._others(words, rarest), False)
        return _by_type(self._same(words, rarest), True) + others

    def _same(self, words: list[str], word: str) -> Iterator[Answer]:
        for sentence, place in self._places[word]:
            start = place - words.index(word)
            if start >= 0 and _folded(sentence.tokens[start : (end := start + len(words))]) == words:
                unlabelled = () if sentence.incomplete else (None,)
                for name in sentence.types_by_span().get((start, end), unlabelled):
                    yield Answer(sentence.tokens, start, end, name)

    def _others(self, words: list[str], word: str) -> Iterator[Answer]:
        for sentence, place in self._places[word]:
            for entity in sentence.entities:
                if entity.start <= place < entity.end and _folded(sentence.words(entity)) != words:
                    yield Answer(sentence.tokens, *entity)


def _folded(tokens: Iterable[str]) -> list[str]:
    return [token.casefold() for token in tokens]


def _by_type(found: Iterable[Answer], is_exact: bool) -> list[Precedent]:
    groups = defaultdict[str | None, list[Answer]](list)
    for answer in dict.fromkeys(found):
        groups[answer.type].append(answer)
    ordered = sorted(groups.values(), key=len, reverse=True)
    return [Precedent(min(own, key=lambda each: each.end - each.start), len(own), is_exact) for own in ordered]
