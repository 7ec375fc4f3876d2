"""Records with spans or with a tag for each token, in JSON, Parquet or a table."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import accumulate, chain, islice, starmap
from typing import Any

from cnl_ray.core.sentence import Entity
from cnl_ray.formats import fields
from cnl_ray.formats.containers import json_files, marked_text, parquet, tables
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.options import Options
from cnl_ray.formats.origins import mark_in
from cnl_ray.formats.problems import Invalid, Place, shown
from cnl_ray.formats.readers import dialects, evidence, label_studio, spans
from cnl_ray.formats.text import tags
from cnl_ray.formats.text.documents import Document, Item, attempt
from cnl_ray.formats.text.offsets import moved
from cnl_ray.formats.text.segmentation import located

_NO_ENTITIES = {*dialects.TOKENS, "relations", "Comments", "chunk_tags"}  # they only look like spans


def structured(source: Source) -> Iterator[tuple[Place, object]] | None:
    """The records of Parquet or JSON, where the file is one of them."""
    found = next((kind.records(source) for kind in (parquet, json_files) if kind.recognise(source)), None)
    return found and chain.from_iterable(starmap(_unwrapped, found))


def in_text(source: Source) -> Iterator[tuple[Place, object]] | None:
    """Those of a table or of marked text. Unlike columns of tags, a table has lists in its cells or a span a row."""
    wanted = source.options.named or (*dialects.TEXTS, *dialects.TOKENS, "annotation_id")
    if header := tables.find_header(source, wanted, (source.options.start, source.options.end, source.options.label)):
        has_lists = tables.LISTS.search(source.head) or tags.IN_ONE_CELL.search(source.head)
        is_sheet = _is_row_of_a_span(header.names, dialects.candidates(source.options)[-1])
        has_spans = is_sheet and not re.search(r"(?m)[\t,;|]O(?:[\t,;|]|$)", source.head)  # or else a token a row
        if source.options.text or "annotation_id" in header.names or has_lists or has_spans:
            return tables.records(source, header, (*dialects.TEXTS, source.options.text))
    return marked_text.records(source)


def read(source: Source) -> Iterator[Item]:
    records = attempt(place := source.place, iter, structured(source) or in_text(source) or json_files.records(source))
    sample, options = list(islice(records, evidence.SAMPLE)), source.options
    options = options if options.named or options.name else replace(options, **evidence.counted_field(sample, place))
    keys = (*dialects.TAGS, "labels", options.tags)
    cells = [cell for _, record in sample for key in keys for cell in fields.get(record, key, list)]
    options = replace(options, outside=options.outside or tags.outside([cell for cell in cells if type(cell) is str]))
    rows = dialects.candidates(options)
    for place, record in chain(sample, records):
        yield from attempt(place, _parse, record, rows, options, place)


def as_object(record: object, options: Options) -> fields.Record:
    """With a field for each dotted path that the user named, and named tokens and tags as lists."""
    if isinstance(record, list) and len(record) == 2 and isinstance(record[1], dict):  # spaCy's training pairs
        record = record[1] | {"text": record[0]}
    if not isinstance(record, dict):
        raise record if isinstance(record, Invalid) else Invalid(f"a record must be an object, not {shown(record)}.")
    paths = [path for path in options.named if "." in path and path not in record]
    record = record | {path: reduce(fields.required, path.split("."), record) for path in paths}
    lists = {key: tables.decoded(record[key]) for key in options.named if key != options.text and key in record}
    return record | {key: v.split() if isinstance(v, str) and key != options.spans else v for key, v in lists.items()}


def _unwrapped(place: Place, value: object) -> Iterable[tuple[Place, object]]:
    """One object may hold all the records, and PromptNER's list of types holds none."""
    keys = value.keys() if type(value) is dict else set()
    inner = fields.get(value, "annotations" if "classes" in keys else "data", list)
    if inner and isinstance(inner[0], dict | list) and keys.isdisjoint(dialects.TOKENS):
        return [(place.at(None, number), record) for number, record in enumerate(inner, 1)]
    return [] if fields.get(value, "entities", dict) and keys <= {"entities", "relations"} else [(place, value)]


def _parse(value: object, rows: list[dialects.Dialect], options: Options, place: Place) -> Iterable[Item]:
    record = as_object(value, options)
    if isinstance(words := record.get("sentence"), str) and "ner" in record and " " not in words:
        record["sentence"] = list(words)  # W2NER's Chinese
    if list not in map(type, record.values()) and not options.spans and _is_row_of_a_span(record, rows[-1]):
        return [(place, _row_of_a_span(record, rows[-1], place))]
    dialect, body = dialects.of(record, rows)
    if dialect.name == "label-studio":
        record, body = label_studio.flattened(record, options.text, place)
    elif str(answer := record.get("answer") or "accept").strip().lower() != "accept" and dialect.name == "prodigy":
        place.warn("not_gold", f"the answer is {shown(answer)}, so the task is not gold; left out.")
        body = ""
    if not body:  # it is not gold
        return []
    key, items = _labels(record, dialect, options, place)
    is_tags = dialect.tagged and items and isinstance(items, list) and not isinstance(items[0], list | dict)
    unit = "tags" if is_tags else "spans of tokens" if dialect.unit is list else "spans of characters"
    place.read_as(f"{dialect.name} records: {body!r} with {unit} in {key!r}")
    if dialect.unit is str:
        return _text(record, fields.text(fields.required(record, body), repr(body)), items, dialect, place)
    ids = fields.identifier(record, *dialect.id), fields.identifier(record, *dialect.doc_id)
    if dialect.name == "dygie":
        return _sentences(fields.get(record, body, list), items, dialect, ids[1], place)
    tokens = fields.tokens(fields.required(record, body))
    if is_tags:
        layers = options.tags.split("+") if options.tags else [key, *record.keys() & {f"nested_{key}"}]
        entities = [entity for name in layers for entity in _tagged(record, name, len(tokens), options)]
        return [(place, Document(tokens, (), *ids, entities=entities, mark=mark_in(record)))]
    ready = spans.plain(fields.get(record, key, list), len(tokens)) if dialect is dialects.NATIVE else []
    document = Document(tokens, () if ready else spans.parse(items, dialect, tokens, place), *ids, entities=ready)
    has_no_end = not ready and any(fields.get(i, "index", list) or fields.get(i, "length", int) for i in items)
    document.inclusive = False if has_no_end else dialect.inclusive
    document.spaces, document.incomplete = fields.spaces(record, len(tokens)), fields.flag(record, "incomplete")
    document.mark = mark_in(record)
    return [(place, document)]


def _is_row_of_a_span(keys: Collection[str], dialect: dialects.Dialect) -> bool:
    return all(any(key in keys for key in names) for names in (dialect.start, dialect.end, dialect.label))


def _row_of_a_span(row: fields.Record, dialect: dialects.Dialect, place: Place) -> Document:
    """The rows of one text add up. A second column of text quotes the span."""
    key = max(dialect.body, key=lambda key: len(fields.get(row, key, str)))
    place.read_as(f"a row for each span of characters in {key!r}")
    text, span = fields.text(fields.required(row, key, option="text"), repr(key)), row | {key: None}
    is_blank = all(row.get(key) in (None, "") for key in (*dialect.start, *dialect.end))
    found = spans.parse([] if is_blank else [span], dialect, text, place)
    return Document(text, found, None, fields.identifier(row, "doc_id"), inclusive=None, task=hash(text))


def _labels(record: fields.Record, dialect: dialects.Dialect, options: Options, place: Place) -> tuple[str, Any]:
    """The field that holds the labels, and its items. Tools leave empty and stale fields beside it."""
    likely = (key for key in dialect.spans if spans.looks_like_spans(record.get(key)))
    others = () if dialect.name == "prodigy" else dialect.spans  # Prodigy's `label` is a class of the whole task
    key = next(chain(likely, filter(record.get, others), filter(record.__contains__, others), dialect.spans))
    if (items := record.get(key, []) if dialect.marks else fields.required(record, key, option="spans")) is None:
        place.warn("null_entities", f"{key!r} is null; read as no entities.")
    unread = record.keys() & dialects.SPANS if items and key not in dialects.TAGS else record.keys() - _NO_ENTITIES
    for other in unread.difference((key, f"nested_{key}", *options.named)):
        if spans.looks_like_spans(record[other]) or (other == "ner_tags" and any(fields.get(record, other, list))):
            place.warn("unread_field", f"{other!r} looks like spans but is not read; --format spans={other} reads it.")
    return key, [] if items in (None, "") else items


def _text(record: fields.Record, text: str, items: object, dialect: dialects.Dialect, place: Place) -> Iterator[Item]:
    """Our own exports keep a sentence's id and tokens in a field that the tool hands back."""
    meta = fields.get(record, "meta", dict) if dialect.name == "prodigy" else record
    own, task = fields.identifier(meta, "cnl_ray_sentence"), fields.identifier(record, "id", "_input_hash")
    words = located(text, record.get("tokens" if record.keys() & dialect.tokenised else "cnl_ray_tokens"))
    found = spans.parse(items, dialect, text, place, words or ())
    document = Document(text, found, own, fields.identifier(meta, "doc_id") or (None if own else task), words)
    document.inclusive, document.task = False if own else None, hash((task, own, text)) if task else None
    document.rank = None if dialect.name == "prodigy" else (label_studio.time_of(record), bool(found))
    yield place, document


def _tagged(record: fields.Record, key: str, length: int, options: Options) -> list[Entity]:
    if not isinstance(cells := fields.required(record, key), list) or len(cells) != length:
        raise Invalid(f"{key!r} must list a tag for each of the {length} tokens, not {shown(cells)}.")
    cells = [str(cell) if type(cell) is int else fields.text(cell, "a tag").strip() for cell in cells]
    cells = ["O" if cell == options.outside else cell for cell in cells]
    # Parts of speech are also "tags", so labels without B- need a sign that they are entities.
    bare = ("O" in cells or "ner" in key or key in options.named) and not any(map(tags.has_prefix, cells))
    return tags.decode(enumerate(tags.parse(cell, bare or cell.isdecimal(), options.labels) for cell in cells))[0]


def _sentences(body: Any, lists: Any, dialect: dialects.Dialect, doc_id: str | None, place: Place) -> Iterator[Item]:
    """DyGIE's record is a document, and its offsets run through all of it."""
    if not isinstance(lists, list) or len(lists) != len(body):
        raise Invalid(f"'ner' must hold a list for each of the {len(body)} sentences.")
    lengths = accumulate((len(fields.tokens(tokens)) for tokens in body), initial=0)
    for tokens, items, before in zip(body, lists, lengths, strict=False):
        found = moved(spans.parse(items, dialect, fields.tokens(tokens), place), -before, -before)
        yield place, Document(tokens, found, doc_id=doc_id, inclusive=True)
