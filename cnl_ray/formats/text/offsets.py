"""Offsets in characters or in tokens, checked against the text and repaired where a tool counted differently."""

import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from cnl_ray.formats.problems import Invalid, Place, shown
from cnl_ray.formats.text.segmentation import Range

Body = str | list[str]  # what offsets count: a text's characters or a sentence's tokens

_SECOND_OF_CRLF = "\ud800"  # a stand-in that no valid text holds


class Span(NamedTuple):
    """A labelled stretch of a text, or several stretches where it has gaps."""

    parts: tuple[Range, ...]
    label: str
    quote: str | None = None
    line: int | None = None


def _counting(text: str) -> Iterator[tuple[str, Callable[[int], int]]]:
    """Other ways in which tools count this text, each with its map to our offsets (-1 where there is none)."""
    units: dict[str, Callable[[str], int]] = {"": lambda character: 1}
    if not text.isascii():
        units["UTF-8 bytes"] = lambda character: len(character.encode())
        if max(text) > "\uffff":
            units["UTF-16 units"] = lambda character: 1 + (character > "\uffff")
        if not unicodedata.is_normalized("NFC", text):
            units["a letter and its accents as one character"] = lambda character: not unicodedata.combining(character)
    line_ends: dict[str, dict[str, int]] = {"": {}}
    if "\r\n" in text:
        line_ends["CRLF line ends as one character"] = {_SECOND_OF_CRLF: 0}
    elif "\n" in text:
        line_ends["line ends as two characters"] = {"\n": 2}
    marked = text.replace("\r\n", "\r" + _SECOND_OF_CRLF)
    for unit, width in units.items():
        for line_end, special in line_ends.items():
            if unit or line_end:
                widths = {character: width(character) for character in set(text)} | {_SECOND_OF_CRLF: 1} | special
                counts = [0, *accumulate(map(widths.__getitem__, marked))]
                yield " and ".join(filter(None, (unit, line_end))), _finder(counts)


def _finder(counts: list[int]) -> Callable[[int], int]:
    def find(count: int) -> int:
        at = bisect_right(counts, count) - 1
        return at if counts[at] == count else -1

    return find


def moved(spans: Sequence[Span], move_start: Callable[[int], int], move_end: Callable[[int], int]) -> list[Span]:
    return [span._replace(parts=tuple((move_start(s), move_end(e)) for s, e in span.parts)) for span in spans]


def _readings(body: Body, spans: Sequence[Span], quoted: bool) -> Iterator[tuple[str, list[Span]]]:
    for name, find in _counting(body) if isinstance(body, str) else ():
        if quoted or "bytes" not in name:
            yield name, moved(spans, find, find)
    if quoted:
        yield "from 1, or count a byte-order mark", moved(spans, lambda at: at - 1, lambda at: at - 1)
        yield "the end as inclusive", moved(spans, int, lambda at: at + 1)


def covered(body: Body, *parts: Range) -> str:
    return " ".join(body[start:end] if isinstance(body, str) else " ".join(body[start:end]) for start, end in parts)


def same_text(first: str, second: str) -> bool:
    """Tools quote a span with its spaces and line breaks changed."""
    return first == second or _squeezed(first) == _squeezed(second)


def _squeezed(value: str) -> str:
    return unicodedata.normalize("NFC", "".join(value.replace("\\n", "").replace("\\r", "").split()))


def _trimmed(body: Body, part: Range) -> Range:
    text = covered(body, part)
    return part[1] - len(text.lstrip()), part[0] + len(text.rstrip())


def _fault(body: Body, span: Span) -> str | None:
    for start, end in span.parts:
        if start < 0:
            return "has a negative offset."
        if start > end:
            return "starts after its end."
        if start == end:
            return "is empty: the end is exclusive, unless you pass --format ends=inclusive."
        if end > len(body):
            whole, unit = ("text", "characters") if isinstance(body, str) else ("sentence", "tokens")
            return f"ends after the {whole}'s {len(body)} {unit}."
    if span.quote is not None and not same_text(text := covered(body, *span.parts), span.quote):
        return f"quotes {shown(span.quote)} but covers {shown(text)}; was the text changed after labelling?"
    return None


def aligned(body: Body, spans: Sequence[Span], words: Sequence[Range], place: Place) -> Sequence[Span]:
    """The spans in Python's offsets. Quotes settle the counting; without them, only the edges of words can."""
    quoted = any(span.quote is not None for span in spans)
    starts, ends = {start for start, _ in words}, {end for _, end in words}

    def settled(reading: Sequence[Span]) -> bool:
        on_words = quoted or not words or all(s in starts and e in ends for span in reading for s, e in span.parts)
        return on_words and not any(_fault(body, span) for span in reading)

    if settled(spans):
        return spans
    fitting = [(name, reading) for name, reading in _readings(body, spans, quoted) if settled(reading)]
    if len({tuple(_trimmed(body, part) for span in reading for part in span.parts) for _, reading in fitting}) > 1:
        raise Invalid(f"the offsets do not fit the text: they may count {fitting[0][0]}, or {fitting[-1][0]}.")
    faults = [
        (span.line, f"entity {shown(span.parts[0][0])}–{shown(span.parts[-1][1])} ({span.label}) {fault}")
        for span in spans
        if (fault := _fault(body, span))
    ]
    if fitting:
        message = f"the offsets count {fitting[0][0]}; repaired to fit {'the quoted text' if quoted else 'word edges'}."
        place.at(faults[0][0] if faults else None).warn("repaired_offsets", message)
        return fitting[0][1]
    if faults:
        raise Invalid(*faults)
    return spans
