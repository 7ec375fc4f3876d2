"""From a corpus's words to a model's subwords, with every word taken as plain text."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex
from tokenizers import Tokenizer

from cnl_ray.models.library_types import TransformerTokenizer

_ATTACHES = regex.compile(r"[.,;:!?%)\]}”’。，、]+|n?['’]\p{L}{1,2}")
_OPENS = regex.compile(r"[(\[{“‘]+")


class Encoded(NamedTuple):
    ids: list[int]
    bounds: list[int]  # word i has the subwords from bounds[i] up to bounds[i + 1]


class Vocabulary(NamedTuple):
    """All that is needed of a tokenizer, as values that can be stored and used without transformers."""

    definition: str  # as in tokenizer.json
    special: list[int]
    pad: int
    unknown: int
    prefix: list[int]
    suffix: list[int]

    @classmethod
    def of(cls, tokenizer: TransformerTokenizer) -> "Vocabulary":
        framed, pad = tokenizer("a", return_special_tokens_mask=True), tokenizer.pad_token_id or 0
        ids, framing = framed["input_ids"], framed["special_tokens_mask"]
        prefix, suffix = ids[: framing.index(0)], ids[len(ids) - framing[::-1].index(0) :]
        unknown = pad if tokenizer.unk_token_id is None else tokenizer.unk_token_id
        return cls(tokenizer.backend_tokenizer.to_str(), tokenizer.all_special_ids, pad, unknown, prefix, suffix)


class Subwords:
    def __init__(self, tokenizer: TransformerTokenizer | Vocabulary) -> None:
        own = tokenizer if isinstance(tokenizer, Vocabulary) else Vocabulary.of(tokenizer)
        self._backend = Tokenizer.from_str(own.definition)
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True
        added = self._backend.get_added_tokens_decoder()
        self.special = frozenset(own.special) | {i for i, token in added.items() if token.special}
        self.pad, self.unknown, self.prefix, self.suffix = own.pad, own.unknown, own.prefix, own.suffix
        self.of_text = lru_cache(maxsize=1 << 17)(self._encode_text)

    def of_word(self, word: str) -> tuple[int, ...]:
        """At least one subword, and no special one but the unknown."""
        return self.of_text(" " + word)

    def encode(self, words: Sequence[str]) -> Encoded:
        return self._framed(" " + word for word in words)

    def encode_prose(self, words: Sequence[str]) -> Encoded:
        """Punctuation spaced as in running text, for a model that was never tuned on split text.

        SentencePiece starts every text with a space, so there the words that touch are encoded, and bounded, as one.
        """
        pieces: list[str] = []
        attach, must_join = True, self.of_text("a") == self.of_text(" a")
        for word in words:
            attach = attach or bool(_ATTACHES.fullmatch(word))
            before = pieces.pop() if attach and must_join and pieces else "" if attach else " "
            pieces.append(before + word)
            attach = bool(_OPENS.fullmatch(word))
        return self._framed(pieces)

    def _framed(self, pieces: Iterable[str]) -> Encoded:
        ids, bounds = list(self.prefix), []
        for piece in pieces:
            bounds.append(len(ids))
            ids += self.of_text(piece)
        return Encoded(ids + self.suffix, [*bounds, len(ids)])

    def text(self, ids: Iterable[int]) -> str:
        return str(self._backend.decode(list(ids), skip_special_tokens=False))

    def texts(self, ids: Sequence[int]) -> list[str]:
        return list(self._backend.decode_batch([[i] for i in ids], skip_special_tokens=False))

    def _encode_text(self, text: str) -> tuple[int, ...]:
        ids = self._backend.encode(text, add_special_tokens=False).ids
        # A unigram model matches `</s>` in its own vocabulary even when told that it is text.
        return tuple(self.unknown if i in self.special else i for i in ids) or (self.unknown,)
