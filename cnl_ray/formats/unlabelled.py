"""Unlabelled text: a sentence or a paragraph a line, a field of records, or a corpus without its labels."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cnl_ray.core.sentence import Sentence
from cnl_ray.formats import fields
from cnl_ray.formats.containers import tables
from cnl_ray.formats.containers.discovery import find_sources
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.options import Options
from cnl_ray.formats.problems import Invalid, Place, Problems, shown
from cnl_ray.formats.readers import column_layout, columns, docbin, records, webanno
from cnl_ray.formats.readers.dialects import TEXTS, TOKENS
from cnl_ray.formats.reading import COMPANIONS, sentences_of
from cnl_ray.formats.text.documents import Document, Item, attempt
from cnl_ray.formats.text.segmentation import segment, tokenised_bias


def read_text(path: str, format: str | None = None, *, problems: Problems | None = None) -> Iterator[Sentence]:
    """Stream sentences without entities. `format` may name the field or the column of the text."""
    problems = Problems() if problems is None else problems
    sources = find_sources(path, Options.parse(format), problems)
    texts = (replace(s) for s in sources if s.alone or not s.location.name.lower().endswith((".ann", *COMPANIONS)))
    items = (item for source in texts for item in attempt(source.place, _read, source))
    return (replace(s, entities=()) if s.entities else s for s in sentences_of(path, items, problems))


def _read(source: Source) -> Iterator[Item]:
    if docbin.recognise(source):
        yield from docbin.read(source)
    elif source.head.startswith(webanno.MARK):
        yield from webanno.read(source)
    elif (found := records.structured(source)) is None and _has_tags(source):
        yield from columns.read(source)
    elif found := found or _table(source):
        for place, record in found:
            yield from attempt(place, _record, record, source.options, place)
    else:
        source.place.read_as("plain text")
        bias = tokenised_bias(source.head_lines)
        for number, line in source.lines():
            yield from attempt(place := source.place.at(number), _line, line, bias, place) if line.strip() else ()


def _has_tags(source: Source) -> bool:
    """Prose has words that look like tags too, but not at the end of most lines."""
    if source.not_text:
        raise Invalid(source.not_text)
    layout = column_layout.find_layout(source.head_lines, source.options)
    rows = [layout.syntax.cells(line)[layout.token + 1 :] for line in source.head_lines[:1000] if layout and line]
    return bool(layout) and 3 * sum("O" in row for row in rows) > len(rows)


def _table(source: Source) -> Iterator[tuple[Place, Any]] | None:
    header, is_sheet = (
        tables.find_header(source, source.options.named or (*TEXTS, "tokens")),
        source.suffix in (".csv", ".tsv"),
    )
    if header and (is_sheet or source.options.named or header.separator == tables.separator_of(source)):
        return tables.records(source, header, (*TEXTS, source.options.text))
    if is_sheet and tables.separator_of(source):
        raise Invalid(
            "no column is called 'text'; rename one, or name it with --format text=NAME (a number, without a header)."
        )
    quoted = source.suffix == ".csv" and all(len(tables.cells(line, ",")) == 1 for line in source.head_lines)
    return tables.records(source, tables.Header(0, "\t", ["text"]), TEXTS) if quoted else None


def _line(line: str, bias: int, place: Place) -> Iterator[Item]:
    words, starts = segment(fields.text(line, "the line"), bias)
    yield place, Document(line, words=words, starts=starts)


def _record(value: Any, options: Options, place: Place) -> Iterator[Item]:
    is_bare = isinstance(value, str) or (isinstance(value, list) and all(isinstance(token, str) for token in value))
    record = {"text": value} if is_bare else records.as_object(value, options)
    record = record["data"] if isinstance(record.get("data"), dict) else record  # a Label Studio task
    lists = [
        key
        for key in TOKENS
        if isinstance(words := record.get(key), list) and not (words and isinstance(words[0], dict))
    ]
    if (key := next(iter(options.named or lists or [key for key in TEXTS if key in record]), None)) is None:
        raise Invalid(f"a record with the keys {shown(list(record))} has no 'text'; name it with --format text=FIELD.")
    place.read_as(f"records: the text in {key!r}")
    name, doc_id = fields.identifier(record, "id"), fields.identifier(record, "doc_id")
    if isinstance(body := fields.required(record, key), list):
        yield place, Document(fields.tokens(body), (), name, doc_id)
    else:
        yield place, Document(fields.text(body, repr(key)), doc_id=doc_id or name)
