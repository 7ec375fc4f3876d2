"""Entities of a string, in characters of that very string, or of a list of tokens."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, tee
from typing import NamedTuple, TypeAlias

from cnl_ray.core.errors import InputError
from cnl_ray.core.sentence import Mention, Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.formats.problems import Invalid, Place, Problems, shown
from cnl_ray.formats.text.documents import Document

Item: TypeAlias = str | Sequence[str] | Sentence
Stream: TypeAlias = Callable[[Iterable[Sentence]], Iterator[Sentence]]  # labels them in order, with probabilities

_INVISIBLE = re.compile("[\ufeff\u200b\ud800-\udfff]")  # each would cling to a word, or stop the tokenizer


class Passage(NamedTuple):
    """Sentences whose tokens all stand in `text`, in order. Without a text, offsets count tokens."""

    text: str | None
    sentences: list[Sentence]

    @classmethod
    def of(cls, text: str, splitter: Splitter | None, bias: int | None = None) -> "Passage":
        document, nowhere = Document(_INVISIBLE.sub(" ", text), bias=bias), Place(Problems(quiet=True), "")
        return cls(text, document.sentences(nowhere, splitter.split_anew if splitter else None))

    def mentions(self, labelled: Iterable[Sentence]) -> list[Mention]:
        found, text, at = [], self.text, 0
        for sentence in labelled:
            ends = [] if text is None else [at := text.index(token, at) + len(token) for token in sentence.tokens]
            for entity, probability in (sentence.probabilities or {}).items():
                first, last, kind = entity
                if text is None:
                    found.append(Mention(first, last, kind, " ".join(sentence.words(entity)), probability))
                else:
                    start, end = ends[first] - len(sentence.tokens[first]), ends[last - 1]
                    found.append(Mention(start, end, kind, text[start:end], probability))
        return sorted(found, key=lambda mention: (mention.start, -mention.end, mention.type))


def mentions_in(passages: Iterable[Passage], label: Stream) -> Iterator[list[Mention]]:
    ours, read_ahead = tee(passages)
    labelled = label(sentence for passage in read_ahead for sentence in passage.sentences)
    for passage in ours:
        yield passage.mentions(islice(labelled, len(passage.sentences)))
    next(labelled, None)  # lets it release its workers


class Labeller:
    """A loaded recogniser, which threads may share."""

    def __init__(self, label: Stream, splitter: Splitter | None) -> None:
        self._label, self._splitter = label, splitter

    def __call__(self, item: Item) -> list[Mention]:
        """The entities of one text, with offsets in characters, or of one list of tokens, with offsets in tokens."""
        passage = self._passage(item)
        return passage.mentions(self._label(passage.sentences))

    def many(self, items: Iterable[Item]) -> Iterator[list[Mention]]:
        """The same for each of many, in order and faster."""
        if isinstance(items, str):
            raise TypeError("`many` takes several texts; for one, call the model itself")
        return mentions_in(map(self._passage, items), self._label)

    def _passage(self, item: Item) -> Passage:
        if isinstance(item, Sentence):
            return Passage(None, [item])
        if isinstance(item, str):
            try:
                return Passage.of(item, self._splitter)
            except Invalid as error:
                raise InputError(f"the text {shown(item)} has {error}") from None
        if not isinstance(item, Sequence) or not all(isinstance(token, str) for token in item):
            raise TypeError(f"expected a text or a list of tokens, not {shown(item)}; for several, use `many`")
        if 2 * sum(len(token.split()) > 1 for token in item) > len(item):
            raise TypeError(f"{shown(item)} looks like texts and not like tokens; use `many`, or pass a Sentence")
        return Passage(None, [Sentence(tuple(item))])
