"""Offsets in characters or in tokens, checked against the text and repaired where a tool counted differently."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, product
from typing import NamedTuple

from cnl_ray.formats.problems import Invalid, Place, shown
from cnl_ray.formats.text.segmentation import Range

Body = str | list[str]  # what offsets count: a text's characters or a sentence's tokens

_SECOND_OF_CRLF = "\ud800"  # a stand-in that no valid text holds
_UNITS: dict[str, Callable[[str], int]] = {  # with the width of a character in each
    "": len,
    "UTF-8 bytes": lambda character: len(character.encode()),
    "UTF-16 units": lambda character: 1 + (character > "\uffff"),
    "a letter and its accents as one character": lambda character: not unicodedata.combining(character),
}


class Span(NamedTuple):
    """A labelled stretch of a text, or several stretches where it has gaps."""

    parts: tuple[Range, ...]
    label: str
    quote: str | None = None
    line: int | None = None


def moved(spans: Sequence[Span], starts_by: int, ends_by: int) -> list[Span]:
    return [span._replace(parts=tuple((s + starts_by, e + ends_by) for s, e in span.parts)) for span in spans]


def _readings(body: Body, spans: Sequence[Span], quoted: bool) -> Iterator[tuple[str, list[Span]]]:
    """The spans as they lie if the tool counted in some other way."""
    text = body if isinstance(body, str) else ""
    line_end = "CRLF line ends as one character" if "\r\n" in text else "line ends as two characters"
    line_ends = {"": {}, line_end: {_SECOND_OF_CRLF: 0} if "\r\n" in text else {"\n": 2}}
    for (unit, width), (name, special) in product(_UNITS.items(), line_ends.items()) if text else ():
        if (quoted or "bytes" not in unit) and not ("accents" in unit and unicodedata.is_normalized("NFC", text)):
            widths = {character: width(character) for character in set(text)} | {_SECOND_OF_CRLF: 1} | special
            counts = accumulate(map(widths.__getitem__, text.replace("\r\n", "\r" + _SECOND_OF_CRLF)), initial=0)
            ours = {count: at for at, count in enumerate(counts)}.get
            reading = [s._replace(parts=tuple((ours(a, -1), ours(b, -1)) for a, b in s.parts)) for s in spans]
            yield " and ".join(filter(None, (unit, name))), reading
    if quoted:
        yield "from 1, or count a byte-order mark", moved(spans, -1, -1)
        yield "the end as inclusive", moved(spans, 0, 1)
        yield "from 1, and the end as inclusive", moved(spans, -1, 0)


def covered(body: Body, *parts: Range) -> str:
    return " ".join(body[start:end] if isinstance(body, str) else " ".join(body[start:end]) for start, end in parts)


def same_text(first: str, second: str) -> bool:
    """Tools quote a span with its spaces and line breaks changed."""
    squeezed = ("".join(value.replace("\\n", "").replace("\\r", "").split()) for value in (first, second))
    return first == second or len({unicodedata.normalize("NFC", value) for value in squeezed}) == 1


def _trimmed(body: Body, part: Range) -> Range:
    text = covered(body, part)
    return part[1] - len(text.lstrip()), part[0] + len(text.rstrip())


def _fault(body: Body, span: Span) -> str | None:
    for start, end in span.parts:
        if start < 0 or start > end:
            cause = "has a negative offset." if start < 0 else "starts after its end."
        elif start == end:
            cause = "is empty: the end is exclusive, unless you pass --format ends=inclusive."
        elif end > len(body):
            cause = "ends after the " + ("text's {} characters." if isinstance(body, str) else "sentence's {} tokens.")
            cause = cause.format(len(body))
        elif span.quote is None or same_text(text := covered(body, *span.parts), span.quote):
            continue
        else:
            cause = f"quotes {shown(span.quote)} but covers {shown(text)}; was the text changed after labelling?"
        return f"entity {shown(start)}–{shown(end)} ({span.label}) {cause}"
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
    faults = [(span.line, fault) for span in spans if (fault := _fault(body, span))]
    if fitting:
        message = f"the offsets count {fitting[0][0]}; repaired to fit {'the quoted text' if quoted else 'word edges'}."
        place.at(faults[0][0] if faults else None).warn("repaired_offsets", message)
        return fitting[0][1]
    if faults:
        raise Invalid(*faults)
    return spans
