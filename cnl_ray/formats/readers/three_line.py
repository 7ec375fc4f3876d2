"""Three lines a sentence: its tokens, its entities as `0,3 ORG|2,3 LOC`, and a blank line."""

import re
from collections.abc import Iterator
from itertools import chain, groupby

from cnl_ray.formats import fields
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.problems import Invalid, Place, shown
from cnl_ray.formats.text.documents import Document, Item, attempt
from cnl_ray.formats.text.offsets import Span
from cnl_ray.formats.text.tags import is_tag

WITHOUT_ENTITIES = re.compile(r"(?:[^\n]+\n\n\n)++[^\n]*\n*$")
_ENTITY = re.compile(r"(-?\d+) ?, ?(-?\d+)\s+(\S+)")
_is_entities = re.compile(r"\s*-?\d+ ?, ?-?\d+\s+[^\s|]+\s*(?:\||$)").match  # going by a line's first


def recognise(source: Source) -> bool:
    blocks = [list(lines) for filled, lines in groupby(source.head_lines, lambda line: bool(line.strip())) if filled]
    if longer := [block for block in blocks if len(block) > 1]:
        # The row "1,5 O" of a column file looks like a line of entities.
        untagged = [block for block in longer if not all(is_tag(line.split()[-1]) for line in block)]
        return 2 * sum(bool(_is_entities(block[-1])) for block in untagged) >= len(longer)
    return any(_is_entities(block[0]) for block in blocks[1:])


def read(source: Source) -> Iterator[Item]:
    """Position tells tokens from entities, since "1,200 people" looks like both."""
    source.place.read_as("three-line: a line of tokens, then a line of spans in tokens")
    place, words, refused = source.place, "", -1
    for number, line in chain(filter(lambda item: item[1].strip(), source.lines()), [(0, "")]):
        if number == refused + 1 and _is_entities(line):
            continue  # the rest of a record with a line too many, which is refused
        distance = number - (place.line or 0)
        paired = words and (distance == 1 or (distance == 2 and _is_entities(line)))
        if words:
            at = place.at(number if paired else None)
            yield from attempt(at, _sentence, words, line if paired else "", place, at)
        refused = number if paired and not _is_entities(line) else refused
        place, words = source.place.at(number), "" if paired else line.strip()


def _sentence(words: str, entities: str, place: Place, entities_place: Place) -> Iterator[Item]:
    if entities and re.search(r"[^\S \t]", words):
        place.warn("unusual_space", "a no-break or other special space is read as part of its token.")
    if entities and "  " in words:
        place.warn("unusual_space", "several spaces in a row are read as one; do the offsets count them?")
    spans = fields.each(_span, filter(None, map(str.strip, entities.split("|"))))
    yield entities_place, Document(fields.tokens(re.split(r"[ \t]+", words)), spans)


def _span(item: str) -> Span:
    if not (found := _ENTITY.fullmatch(item)):
        raise Invalid(f"expected entities such as '0,3 ORG|2,3 LOC' or an empty line, found {shown(item)}.")
    return Span(((fields.offset(found[1]), fields.offset(found[2])),), fields.label(found[3]))
