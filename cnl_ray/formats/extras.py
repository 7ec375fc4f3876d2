"""What a user may bring beside a corpus: unlabelled text, and lists of names."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from cnl_ray.core.sentence import Entity, Sentence
from cnl_ray.formats import fields, reading
from cnl_ray.formats.containers import tables
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.problems import Invalid, Place, Problems, shown
from cnl_ray.formats.readers import columns, dialects, docbin, records, spans, three_line, webanno
from cnl_ray.formats.text.documents import Document, Item, attempt
from cnl_ray.formats.text.segmentation import tokenised_bias

_TYPES = ("type", "label", "entity_type", "tag", "category", "class", "entity type")
_NAMES = ("name", "text", "entity", "mention", "pattern", "entity_name", "entity name")
_TEXTS, _LISTS = ("text", "sentence", "content", "body"), (*dialects.TOKENS, "sentences")
_HEADER = re.compile(r'[\w "#]{0,30}(?:[\t,;|](?!\d)[\w"][\w "#]{0,30})+\n')
_LABELS = re.compile(r"(?m)[\t ,;|]O(?:[\t,;|]|$)|^\d+,\d+ .+\n\n")  # prose can look like labels, but seldom so
Split = Callable[[str], list[str]]


def read_text(
    path: str,
    format: str | None = None,
    *,
    problems: Problems | None = None,
    split_anew: Callable[[Sentence], Sentence] | None = None,
    named: bool = False,
) -> Iterator[Sentence]:
    """Stream sentences without entities, from lines of text, a field of records, or a labelled corpus.

    With `named`, one that has no id gets its place in the input.
    """
    for sentence in reading.stream(path, format, problems or Problems(), text, split_anew=split_anew, named=named):
        yield replace(sentence, entities=()) if sentence.entities else sentence


def text(source: Source) -> Iterator[Item]:
    reader, head = reading.recognise(source), source.head
    has_labels = reader in (columns.read, three_line.read) and 9 * len(_LABELS.findall(head)) > head.count("\n")
    if reader and (has_labels or reader in (docbin.read, webanno.read)):
        yield from reader(source)
    elif found := records.structured(source) or _table(source):
        for place, record in found:
            yield from attempt(place, _field, record, source, place)
    elif not (source.batch and (source.suffix == ".ann" or (source.stem == "README" and head.startswith("---")))):
        source.place.read_as("plain text")
        if _HEADER.match(head) or 2 * sum("\t" in line.strip() for line in source.head_lines) > head.count("\n"):
            source.place.warn("unread_field", "this looks like a table but is read as prose; see --format text=COLUMN.")
        bias = tokenised_bias(source.head_lines)
        yield from ((source.place.at(n), Document(line, bias=bias)) for n, line in source.lines() if line.strip())


def _table(source: Source) -> Iterator[tuple[Place, Any]] | None:
    header = tables.find_header(source, source.options.named or (*_TEXTS, "tokens"), dialects.TEXTS)
    is_sheet = source.location.name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))
    if header and (is_sheet or source.options.named or header.separator == tables.separator_of(source)):
        return tables.records(source, header, (*dialects.TEXTS, source.options.text))
    if source.options.named or (is_sheet and (tables.separator_of(source) or _HEADER.match(source.head))):
        raise Invalid(f"no column is called {source.options.text or 'text'!r}; choose one: --format text=COLUMN.")
    is_one_column = source.suffix == ".csv" and all(len(tables.cells(line, ",")) == 1 for line in source.head_lines)
    return tables.records(source, tables.Header(0, "\t", ["text"]), ["text"]) if is_one_column else None


def _field(value: Any, source: Source, place: Place) -> list[Item]:
    is_bare = isinstance(value, str) or (isinstance(value, list) and set(map(type, value)) == {str})
    record = {"text": value} if is_bare else records.as_object(value, source.options)
    record = record | fields.get(record, "data", dict)  # a Label Studio task
    lists = [key for key in _LISTS if type(value := record.get(key)) is list and dict not in map(type, value)]
    texts = [key for key in (*_TEXTS, *dialects.TEXTS) if key in record]
    if not (keys := source.options.named or (lists if "tokens" in lists else texts) or lists):
        raise Invalid(f"a record with the keys {shown(list(record))} has no 'text'; name it with --format text=FIELD.")
    place.read_as(f"records: the text in {keys[0]!r}")
    name, doc_id = fields.identifier(record, "id"), fields.identifier(record, "doc_id")
    if not isinstance(body := fields.required(record, keys[0]), list):
        body = [fields.text(body, repr(keys[0]))]
    elif "token" in keys[0] or 2 * sum(isinstance(part, list) or " " in str(part) for part in body) <= len(body):
        return [(place, Document(fields.tokens(body), (), name, doc_id))]
    parts = (fields.tokens(part) if isinstance(part, list) else fields.text(part, "a text") for part in body)
    return [(place, Document(part, doc_id=doc_id or name)) for part in parts]


def read_names(
    path: str, types: Collection[str] | None, split: Split, problems: Problems, format: str | None = None
) -> Iterator[Sentence]:
    """Each name as a sentence. `types` are those that the corpus has, and `split` tokenises as it does."""

    def check(sentence: Sentence) -> None:
        if types is not None and (unknown := sorted({entity.type for entity in sentence.entities}.difference(types))):
            raise Invalid(f"the corpus has no type {shown(unknown[0])}, only {', '.join(sorted(types))}.")
        if sentence.crosses:
            raise Invalid("its entities cross, so neither can replace a mention.")

    return reading.stream(path, format, problems, lambda source: _names(source, split), check)


def _names(source: Source, split: Split) -> Iterable[Item]:
    """Rows of a type and a name, or else labelled records whose entities are the names."""
    kinds, names = [source.options.label or "type", *_TYPES], [source.options.text or "name", *_NAMES]

    def name(value: Any, place: Place) -> list[Item]:
        if not isinstance(value, list):
            record = records.as_object(value, source.options)
            value = [fields.required(record, *kinds, option="label"), fields.required(record, *names, option="text")]
        if len(value) < 2 or any(value[2:]) or not (tokens := split(fields.text(value[1], "a name").strip())):
            raise Invalid(f"expected a type, a tab and a name, and found {shown(value)}.")
        return [(place, Document(tokens, entities=[Entity(0, len(tokens), fields.label(value[0]))]))]

    first = [record for _, record in islice(records.structured(source) or (), 1) if isinstance(record, dict)]
    if first and (spans.looks_like_spans(first[0]) or not any(fields.get(first[0], key, str) for key in kinds)):
        return records.read(source)
    source.place.read_as("rows of a type and a name")
    mark = "\t" if "\t" in source.head else min(",;|", key=f"{source.head},;|".index)
    lines = ((number, line.rstrip()) for number, line in source.lines() if line.replace(mark, "").strip())
    rows: Iterator[tuple[Place, Any]] = ((source.place.at(number), tables.cells(line, mark)) for number, line in lines)
    if (header := tables.find_header(source, names, kinds)) and set(kinds).intersection(header.names):
        rows = tables.records(source, header, header.names)
    return (item for place, row in records.structured(source) or rows for item in attempt(place, name, row, place))
