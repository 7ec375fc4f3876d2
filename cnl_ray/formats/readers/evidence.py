"""What a file's offsets count and whether its ends are inclusive, settled once from its first records."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.fields import get
from cnl_ray.formats.problems import Invalid, Place
from cnl_ray.formats.text.documents import Document, Item, attempt
from cnl_ray.formats.text.offsets import moved

SAMPLE = 200
_LEAD = 4  # of spans that speak for a reading over those that speak against it
_LAST_LETTER = re.compile(r"[^\W_](?![^\W_])")
_STOPS = set(".,;:!?。，")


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
    inclusive = ends == "inclusive" if ends else _ends_are_inclusive(undecided, source.place)
    for place, item in chain(sample, items):
        if isinstance(item, Document) and (inclusive if ends or item.inclusive is None else item.inclusive):
            item.spans = moved(item.spans, 0, 1)
        yield place, item


def _ends_are_inclusive(documents: list[Document], place: Place) -> bool:
    """Spans that quote their text are repaired one record at a time, and have no say here."""
    spans = [(d.body, *s.parts[0]) for d in documents for s in d.spans if s.quote is None and len(s.parts) == 1]
    if spans and isinstance(spans[0][0], list):
        found, cause = any(start == end for _, start, end in spans), "some spans end at their start"
        if not found and not any(_STOPS.issuperset(body[end : end + 1]) for body, _, end in spans):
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
    if found:
        place.warn("repaired_offsets", f"{cause}, so ends are read as inclusive; --format ends=exclusive undoes it.")
    return found
