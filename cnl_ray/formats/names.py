"""A user's own names: rows of a type and a name, or labelled records whose entities are the names."""

from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import Any

from cnl_ray.core.sentence import Entity, Sentence
from cnl_ray.formats import fields
from cnl_ray.formats.containers import tables
from cnl_ray.formats.containers.discovery import find_sources
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.options import Options
from cnl_ray.formats.problems import Invalid, Place, Problems, shown
from cnl_ray.formats.readers import evidence, records
from cnl_ray.formats.reading import sentences_of
from cnl_ray.formats.text.documents import Item, attempt

_TYPES = ("type", "label", "entity_type", "tag", "category")
_NAMES = ("name", "text", "entity", "mention", "pattern")


def read_names(
    path: str,
    types: Collection[str] | None,
    split: Callable[[str], list[str]],
    problems: Problems,
    format: str | None = None,
) -> Iterator[Sentence]:
    """Each name as a sentence. `types` are those that the corpus has, and `split` tokenises as it does."""

    def fault(sentence: Sentence) -> str | None:
        if types is not None and (unknown := sorted({entity.type for entity in sentence.entities}.difference(types))):
            return f"the corpus has no type {shown(unknown[0])}, only {', '.join(sorted(types))}."
        return "its entities cross, so neither can replace a mention." if sentence.crosses else None

    sources = find_sources(path, Options.parse(format), problems)
    items = (item for source in sources for item in attempt(source.place, _read, source, split))
    return sentences_of(path, items, problems, fault)


def _read(source: Source, split: Callable[[str], list[str]]) -> Iterator[Item]:
    kinds, names = [source.options.label or _TYPES[0], *_TYPES], [source.options.text or _NAMES[0], *_NAMES]

    def name(record: Any, place: Place) -> Iterator[Item]:
        record = records.as_object(record, source.options)
        kind, text = fields.label(fields.required(record, *kinds)), fields.required(record, *names)
        if not (tokens := split(fields.text(text, "a name").strip())):
            raise Invalid(f"expected a name after the type {kind!r}.")
        yield place, Sentence(tuple(tokens), (Entity(0, len(tokens), kind),))

    first = next((record for _, record in islice(records.structured(source) or (), 1)), None)
    if isinstance(first, dict) and not any(isinstance(first.get(key), str) for key in kinds):
        yield from evidence.settled(records.read(source), source)
        return
    source.place.read_as("names: a type and a name in each row")
    for place, record in records.structured(source) or _rows(source, kinds, names):
        yield from attempt(place, name, record, place)


def _rows(source: Source, kinds: list[str], names: list[str]) -> Iterator[tuple[Place, Any]]:
    if source.not_text:
        raise Invalid(source.not_text)
    header = tables.find_header(source, names, kinds)
    if header and not set(kinds).isdisjoint(header.names):
        yield from tables.records(source, header, header.names)
        return
    separator = "\t" if "\t" in source.head else min(",;|", key=lambda mark: (source.head + ",;|").index(mark))
    for number, line in source.lines():
        if cells := [
            cell.strip()
            for cell in tables.cells(line.rstrip(separator + " "), separator)
            if line.strip(separator + " ")
        ]:
            wrong = Invalid(f"expected a type, a tab and a name, and found {shown(line)}.")
            yield source.place.at(number), {kinds[0]: cells[0], names[0]: cells[1]} if len(cells) == 2 else wrong
