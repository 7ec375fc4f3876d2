"""What a file's offsets count and whether its ends are inclusive, settled once from its first records."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

import regex

from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.fields import get
from cnl_ray.formats.problems import Invalid, Place
from cnl_ray.formats.text.documents import Document, Item, attempt
from cnl_ray.formats.text.offsets import Body, moved

SAMPLE = 200
_LEAD = 4  # of spans that speak for a reading over those that speak against it
_LAST_LETTER = regex.compile(r"[\p{L}\p{N}](?![\p{L}\p{N}])")
_IN_WORD = regex.compile(r"(?<=\p{LC})\p{Ll}|(?<=\p{Lu})\p{Lu}")  # only scripts with case show it reliably
_SECOND_LETTER = regex.compile(rf"(?<=\b\w)(?:{_IN_WORD.pattern})")
_COUNTED_OTHERWISE = regex.compile(r"[\n\p{M}\U00010000-\U0010ffff]")  # by some tools, which shifts later offsets


def counted_field(sample: list[tuple[Place, Any]], place: Place) -> dict[str, str]:
    """The setting that names what offsets count, where records have both a text and tokens and defy the usual."""
    records = [r for _, r in sample if get(r, "text", str) and set(map(type, get(r, "tokens", list))) == {str}]
    ends = [(r, key, get(s, "end", int)) for r in records for key in ("entities", "spans") for s in get(r, key, list)]
    past = [key for record, key, end in ends if end > len(record["tokens"])]
    cut = [key for r, key, end in ends if r["text"][end : end + 1].isalpha() and " " in r["text"] and not past]
    key = "text" if 2 * past.count("entities") > len(ends) else "tokens" if 2 * cut.count("spans") > len(ends) else ""
    if key:
        place.warn("repaired_offsets", f"most spans fit only as offsets into {key!r}, so they are read as such.")
    return {key: key} if key else {}


def with_exclusive_ends(reader: Callable[[Source], Iterable[Item]], source: Source) -> Iterator[Item]:
    items = attempt(source.place, reader, source)
    sample, ends = list(islice(items, SAMPLE)), source.options.ends
    undecided = [item for _, item in sample if isinstance(item, Document) and item.inclusive is None]
    # Spans that quote their text are repaired one record at a time, and have no say here.
    spans = [(d.body, *s.parts[0]) for d in undecided for s in d.spans if s.quote is None and len(s.parts) == 1]
    if first := _mostly_at(_SECOND_LETTER, spans, 0):
        source.place.warn("repaired_offsets", "most spans begin at a word's second letter, so they count from 1.")
    spans = [(body, start - first, end - first) for body, start, end in spans]
    inclusive = ends == "inclusive" if ends else _ends_are_inclusive(spans, source.place)
    for place, item in chain(sample, items):
        if isinstance(item, Document) and item.spans:
            by, has_end = (first, inclusive) if item.inclusive is None else (0, inclusive if ends else item.inclusive)
            item.spans = moved(item.spans, -by, has_end - by) if by or has_end else item.spans
        yield place, item


def _mostly_at(where: regex.Pattern[str], spans: list[tuple[Body, int, int]], *sides: int) -> bool:
    """Whether most spans, and more than one, have their start (side 0) or their end (side 1) at such a place."""
    texts = [(body, at) for body, *at in spans[:SAMPLE] if isinstance(body, str) and max(map(abs, at)) <= len(body)]
    texts = [(text, at) for text, at in texts if not _COUNTED_OTHERWISE.search(text, 0, at[0])]
    return sum(any(where.match(text, at[side]) for side in sides) for text, at in texts) > max(1, len(texts) / 2)


def _ends_are_inclusive(spans: list[tuple[Body, int, int]], place: Place) -> bool:
    if spans and isinstance(spans[0][0], list):
        found, cause = any(start == end for _, start, end in spans), "some spans end at their start"
        if not found and not any(set(body[end : end + 1]) <= set(".,;:!?。，") for body, _, end in spans):
            raise Invalid("nothing shows whether a span includes its end; pass --format ends=inclusive or exclusive.")
    else:
        # Scripts without spaces show no word edges, and Korean's particles are one letter long.
        rests = [str(body[end : end + 2]) or " " for body, _, end in spans]
        rests = [rest for rest in rests if unicodedata.east_asian_width(rest[0]) != "W"]
        short = [rest[0] for rest in rests if _LAST_LETTER.match(rest)]
        against = sum(rest[0].isalnum() or rest[0].isspace() or rest[0] in ",;" for rest in rests) - len(short)
        found = len(short) > _LEAD * against and len(set(short)) > 1  # always the same letter is a suffix, such as -s
        cause = "most spans end one letter short of a word"
        if len(short) > against and not found:
            place.warn("doubtful_offsets", f"{cause}; if the ends are inclusive, pass --format ends=inclusive.")
        elif not found and _mostly_at(_IN_WORD, spans, 0, 1):
            place.warn("doubtful_offsets", "most spans cut a word; if they count words, pass --format tokens=FIELD.")
    if found:
        place.warn("repaired_offsets", f"{cause}, so ends are read as inclusive; --format ends=exclusive undoes it.")
    return found
