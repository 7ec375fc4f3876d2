"""What a file's offsets count and whether its ends are inclusive, settled once from its first records."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import chain, islice

from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.problems import Invalid, Place
from cnl_ray.formats.text.documents import Document, Item
from cnl_ray.formats.text.offsets import moved
from cnl_ray.formats.text.segmentation import located

_SAMPLE = 200
_LEAD = 4  # of spans that speak for a reading over those that speak against it
_LAST_LETTER = re.compile(r"[^\W_](?![^\W_])")
_STOPS = {".", ",", ";", ":", "!", "?", "。", "，"}


def settled(items: Iterator[Item], source: Source) -> Iterator[Item]:
    sample, options, place = list(islice(items, _SAMPLE)), source.options, source.place
    documents = [item for _, item in sample if isinstance(item, Document)]
    in_characters = options.offsets == "characters" or (not options.offsets and _counts_characters(documents, place))
    for document in documents if in_characters else ():
        _count_characters(document)
    inclusive = not options.ends and _ends_are_inclusive([d for d in documents if d.inclusive is None], place)
    for at, item in chain(sample, items):
        if isinstance(item, Document):
            if in_characters:
                _count_characters(item)
            if options.ends == "inclusive" or (
                not options.ends and (inclusive if item.inclusive is None else item.inclusive)
            ):
                item.spans = moved(item.spans, int, lambda end: end + 1)
        yield at, item


def _count_characters(document: Document) -> None:
    if isinstance(tokens := document.body, list):
        document.body = document.text or " ".join(tokens)
        document.words, document.starts, document.inclusive = located(document.body, tokens), {0}, None


def _counts_characters(documents: list[Document], place: Place) -> bool:
    """Whether spans beside both tokens and a text mostly reach past the tokens."""
    past = [span.parts[-1][1] > len(d.body) for d in documents if d.text for span in d.spans]
    if found := 2 * sum(past) > len(past):
        place.warn("repaired_offsets", "the spans reach past the tokens, so they are read as characters of 'text'.")
    return found


def _ends_are_inclusive(documents: list[Document], place: Place) -> bool:
    """Spans that quote their text are repaired one record at a time, and have no say here."""
    spans = [(d.body, *span.parts[-1]) for d in documents for span in d.spans if span.quote is None]
    if in_tokens := [(body, start, end) for body, start, end in spans if isinstance(body, list)]:
        found = any(start == end for _, start, end in in_tokens)
        if not found and not any(not set(body[end : end + 1]) - _STOPS for body, _, end in in_tokens):
            raise Invalid(
                "nothing shows whether the spans' ends are inclusive; pass --format ends=inclusive or exclusive."
            )
        cause = "some spans end at their start"
    else:
        # Scripts without spaces show no word edges, and Korean's particles are one letter long.
        rests = [str(body[end : end + 2]) or " " for body, _, end in spans]
        rests = [rest for rest in rests if unicodedata.east_asian_width(rest[0]) != "W"]
        short = [rest[0] for rest in rests if _LAST_LETTER.match(rest)]
        against = sum(rest[0].isalnum() or rest[0].isspace() or rest[0] in ",;" for rest in rests) - len(short)
        found = len(short) > _LEAD * against and len(set(short)) > 1  # always one letter is a suffix, such as -s
        cause = "the spans end one letter short of their words"
        if len(short) > against and not found:
            place.warn("doubtful_offsets", f"most of {cause}; if the ends are inclusive, pass --format ends=inclusive.")
    if found:
        place.warn(
            "repaired_offsets", f"{cause}, so the ends are read as inclusive; --format ends=exclusive undoes it."
        )
    return found
