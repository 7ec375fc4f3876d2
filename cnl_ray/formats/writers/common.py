"""What writers share: a sentence as text, its names, and the count of what a format cannot hold."""

import re
import zlib
from collections import Counter
from itertools import accumulate
from pathlib import Path
from typing import Any, TextIO

from cnl_ray.core.sentence import Sentence
from cnl_ray.formats.text.segmentation import Range
from cnl_ray.formats.text.spacing import spaces_of


class Losses(Counter[str]):
    """What a format could not hold, and how often."""

    def note(self, what: str) -> None:
        self[what] += 1

    def label(self, label: str, forbidden: re.Pattern[str]) -> str:
        if (written := forbidden.sub("_", label)) != label:
            self.note(f"the label {label!r} is written as {written!r}")
        return written


def text_file(path: Path, append: bool = False) -> TextIO:
    return path.open("a" if append else "w", encoding="utf-8", newline="")


def render(sentence: Sentence, losses: Losses) -> tuple[str, list[Range], list[tuple[int, int, str]]]:
    """The text, and its tokens and entities in characters."""
    pieces = [token + " " * space for token, space in zip(sentence.tokens, spaces_of(sentence), strict=True)]
    text, starts = "".join(pieces), accumulate(map(len, pieces), initial=0)
    tokens = [(start, start + len(token)) for token, start in zip(sentence.tokens, starts, strict=False)]
    spans = [(tokens[start][0], tokens[end - 1][1], label) for start, end, label in sentence.entities]
    if text.isspace() or any(text[start:end].isspace() for start, end, _ in spans):
        losses.note("a sentence or an entity of white space only will not be read back")
    return text, tokens, spans


def name_of(sentence: Sentence, number: int) -> str:
    """Every export counts from 1, so a checksum keeps two batches apart."""
    return sentence.id or f"{number}-{zlib.crc32(ascii(sentence.tokens).encode()):08x}"


def meta_of(sentence: Sentence, number: int, tokens: bool = True) -> dict[str, Any]:
    """What lets a reviewed sentence come back whole, with its tokens and under its name."""
    meta = {"cnl_ray_sentence": name_of(sentence, number), "doc_id": sentence.doc_id}
    return {key: value for key, value in meta.items() if value} | (
        {"cnl_ray_tokens": sentence.tokens} if tokens else {}
    )
