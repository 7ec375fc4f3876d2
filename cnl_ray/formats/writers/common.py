"""What writers share: a sentence as text, its names, and the count of what a format cannot hold."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TextIO

import regex

from cnl_ray.core.sentence import Sentence
from cnl_ray.formats.origins import marks_of
from cnl_ray.formats.text.segmentation import Range

_CLINGS_LEFT = regex.compile(r"[,.;:!?%…\p{Pe}”’،؛؟।]+|(?i:['’](?:s|re|ve|ll|d|m)|n['’]t)")
_CLINGS_RIGHT = regex.compile(r"[\p{Ps}“‘¿¡$£]")
_UNSPACED = regex.compile(r"[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
_WIDE_PUNCTUATION = regex.compile(r"[\u3001-\u303f\uff01-\uff0f\uff1a-\uff1f]")


class Losses(Counter[str]):
    """What a format could not hold, and how often."""

    def __init__(self) -> None:
        super().__init__()
        self.labels: dict[str, str] = {}  # by how each is written

    def label(self, label: str, forbidden: re.Pattern[str]) -> str:
        """With `_` for what is forbidden, and a checksum where that would not tell it from another label."""
        written = forbidden.sub("_", label)
        is_spelt = written == label or "".join(forbidden.findall(label)).isascii()
        while not is_spelt or self.labels.setdefault(written, label) != label:
            written, is_spelt = f"{written}-{zlib.crc32(label.encode()):08x}", True
        if written != label:
            self[f"the label {label!r} is written as {written!r}"] += 1
        return written


def text_file(path: Path, append: bool = False) -> TextIO:
    return path.open("a" if append else "w", encoding="utf-8", newline="")


def _natural_spaces(tokens: Sequence[str]) -> list[bool]:
    """Whether a space follows each token, for sentences whose file did not say."""
    sides, in_quotes, in_german_quotes = [], False, False  # a token's sides: whether it clings left, and right
    for token in tokens:
        if token == '"':
            sides.append((in_quotes, not in_quotes))
            in_quotes = not in_quotes
        elif token == "“" and in_german_quotes:
            sides.append((True, False))
            in_german_quotes = False
        else:
            in_german_quotes |= token == "„"
            wide = bool(_WIDE_PUNCTUATION.fullmatch(token))
            sides.append((wide or bool(_CLINGS_LEFT.fullmatch(token)), wide or bool(_CLINGS_RIGHT.fullmatch(token))))
    pairs = zip(pairwise(sides), pairwise(tokens), strict=True)
    return [*(not (left[1] or right[0] or _joined(*words)) for (left, right), words in pairs), False]


def _joined(first: str, second: str) -> bool:
    """Scripts without spaces take none beside their own letters, digits or punctuation."""
    edges = first[-1:], second[:1]
    unspaced = [bool(_UNSPACED.match(edge)) for edge in edges]
    return all(unspaced) or (any(unspaced) and not edges[unspaced.index(False)].isalpha())


def spaced(sentence: Sentence) -> list[str]:
    """Each token with the space before it, if running text has one."""
    spaces = [False, *(sentence.spaces or _natural_spaces(sentence.tokens))]
    return [" " * space + token for token, space in zip(sentence.tokens, spaces, strict=False)]


def render(sentence: Sentence, losses: Losses) -> tuple[str, list[Range], list[tuple[int, int, str]]]:
    """The text, and its tokens and entities in characters."""
    spaces = [*sentence.spaces[:-1], False] if sentence.spaces else _natural_spaces(sentence.tokens)
    pieces = [token + " " * space for token, space in zip(sentence.tokens, spaces, strict=True)]
    text, starts = "".join(pieces), accumulate(map(len, pieces), initial=0)
    tokens = [(start, start + len(token)) for token, start in zip(sentence.tokens, starts, strict=False)]
    spans = [(tokens[start][0], tokens[end - 1][1], label) for start, end, label in sentence.entities]
    if text.isspace() or any(text[start:end].isspace() for start, end, _ in spans):
        losses["a sentence or an entity of white space only will not be read back"] += 1
    return text, tokens, spans


def name_of(sentence: Sentence, number: int) -> str:
    """Every export counts from 1, so a checksum keeps two batches apart."""
    return sentence.id or f"{number}-{zlib.crc32(ascii(sentence.tokens).encode()):08x}"


def meta_of(sentence: Sentence, number: int) -> dict[str, object]:
    """What lets a reviewed sentence come back whole and under its name."""
    document = {"doc_id": sentence.doc_id} if sentence.doc_id else {}
    return {"cnl_ray_sentence": name_of(sentence, number)} | document | marks_of(sentence)
