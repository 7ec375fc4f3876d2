"""What a file's offsets count and whether its ends are inclusive, settled once from its first records."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import regex

from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.fields import get
from cnl_ray.formats.problems import Invalid, Place
from cnl_ray.formats.text.documents import Document
from cnl_ray.formats.text.offsets import Body, moved

_Extent = tuple[Body, int, int]

SAMPLE = 200
_LEAD = 4  # of spans that speak for a reading over those that speak against it
_LAST_LETTER = regex.compile(r"[\p{L}\p{N}](?![\p{L}\p{N}])")
_IN_WORD = regex.compile(r"(?<=\p{LC})\p{Ll}|(?<=\p{Lu})\p{Lu}")  # only scripts with case show it reliably
_SECOND_LETTER = regex.compile(rf"(?<=\b\w)(?:{_IN_WORD.pattern})")
_COUNTED_OTHERWISE = regex.compile(r"[\n\p{M}\U00010000-\U0010ffff]")  # by some tools, which shifts later offsets


def counted_field(sample: Sequence[tuple[Place, Any]], place: Place) -> dict[str, str]:
    """The setting that names what offsets count, where records have both a text and tokens and defy the usual."""
    records = [r for _, r in sample if get(r, "text", str) and set(map(type, get(r, "tokens", list))) == {str}]
    ends = [(r, key, get(s, "end", int)) for r in records for key in ("entities", "spans") for s in get(r, key, list)]
    past = [key for record, key, end in ends if end > len(record["tokens"])]
    cut = [key for r, key, end in ends if r["text"][end : end + 1].isalpha() and " " in r["text"] and not past]
    key = "text" if 2 * past.count("entities") > len(ends) else "tokens" if 2 * cut.count("spans") > len(ends) else ""
    if key:
        place.warn("repaired_offsets", f"most spans fit only as offsets into {key!r}, so they are read as such.")
    return {key: key} if key else {}


def exclusive_ends(sample: list[Document], source: Source) -> Callable[[Document], None]:
    """What moves the spans of this file's documents to Python's counting."""
    # Spans that quote their text are repaired one record at a time, and have no say here.
    by_rule = defaultdict[bool | None, list[_Extent]](list)
    for d in sample:
        by_rule[d.inclusive] += [(d.body, *s.parts[0]) for s in d.all_spans() if s.quote is None and not s.parts[1:]]
    if first := _mostly_at(_SECOND_LETTER, by_rule[None], 0):
        source.place.warn("repaired_offsets", "most spans begin at a word's second letter, so they count from 1.")
    by_rule[None] = [(body, start - first, end - first) for body, start, end in by_rule[None]]
    inclusive = dict.fromkeys((None, True, False), source.options.ends == "inclusive")
    if not source.options.ends:
        inclusive[None] = _ends_are_inclusive(by_rule[None], source.place)
        inclusive |= {rule: rule != _defy(rule, by_rule[rule], source.place) for rule in (True, False)}

    def repair(document: Document) -> None:
        by, has_end = first and document.inclusive is None, inclusive[document.inclusive]
        if has_end and not source.options.ends:  # a record that seemed faultless counts as the others do
            document.spans, document.entities = document.all_spans(), ()
        document.spans = moved(document.spans, -by, has_end - by) if by or has_end else document.spans

    return repair


def _defy(inclusive: bool, spans: list[_Extent], place: Place) -> bool:
    """Whether spans of tokens end otherwise than their format prescribes."""
    spans = [(body, start, end) for body, start, end in spans if type(body) is list and 0 <= start <= end <= len(body)]
    empty, past = sum(start == end for _, start, end in spans), sum(end == len(body) for body, _, end in spans)
    if inclusive:
        lead = sum(_overshoots(body[start : end + 1]) - _overshoots(body[start:end]) for body, start, end in spans)
        found = not empty and lead + 3 * past > max(2, len(spans) / 10)
    else:
        found = not past and empty > max(1, len(spans) / 10)
    if found:
        usual = "inclusive" if inclusive else "exclusive"
        place.warn("repaired_offsets", f"unlike this format's, the ends are not {usual}; see --format ends={usual}.")
    return found


def _overshoots(words: Body) -> bool:
    return bool(words) and (not any(map(str.isalnum, words[-1])) or (words[0][:1].isupper() and words[-1].islower()))


def _mostly_at(where: regex.Pattern[str], spans: list[_Extent], *sides: int) -> bool:
    """Whether most spans, and more than one, have their start (side 0) or their end (side 1) at such a place."""
    texts = [(body, at) for body, *at in spans[:SAMPLE] if isinstance(body, str) and max(map(abs, at)) <= len(body)]
    texts = [(text, at) for text, at in texts if not _COUNTED_OTHERWISE.search(text, 0, at[0])]
    return sum(any(where.match(text, at[side]) for side in sides) for text, at in texts) > max(1, len(texts) / 2)


def _ends_are_inclusive(spans: list[_Extent], place: Place) -> bool:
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
