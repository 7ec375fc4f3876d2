"""Records with spans or with a tag for each token, in JSON, Parquet or a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import Any

from cnl_ray.formats import fields
from cnl_ray.formats.containers import json_files, parquet, tables
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.fields import Record
from cnl_ray.formats.options import Options
from cnl_ray.formats.problems import Invalid, Place, shown
from cnl_ray.formats.readers import dialects, label_studio, spans
from cnl_ray.formats.readers.dialects import Dialect
from cnl_ray.formats.text import tags
from cnl_ray.formats.text.documents import Document, Item, attempt, checked
from cnl_ray.formats.text.offsets import moved
from cnl_ray.formats.text.segmentation import located

_NO_ENTITIES = {"tokens", "relations", "Comments", "annotations", "predictions", "drafts"}  # they only look like spans


def _table(source: Source) -> Iterator[tuple[Place, Any]] | None:
    """Unlike a file of columns, a table of records has lists in its cells."""
    texts = (*dialects.TEXTS, source.options.text)
    header = tables.find_header(source, source.options.named or (*dialects.TEXTS, *dialects.TOKENS, "annotation_id"))
    if header and (source.options.text or "annotation_id" in header.names or tables.LISTS.search(source.head)):
        return tables.records(source, header, texts)
    return None


def structured(source: Source) -> Iterator[tuple[Place, Any]] | None:
    """The records of Parquet or JSON, where the file is one of them."""
    if parquet.recognise(source):
        return parquet.records(source)
    return json_files.records(source) if json_files.recognise(source) else None


def recognise(source: Source) -> bool:
    return bool(structured(source) or _table(source))


def read(source: Source) -> Iterator[Item]:
    reader = _Reader(source.options, dialects.candidates(source.options))
    for place, record in structured(source) or _table(source) or json_files.records(source):
        yield from attempt(place, reader.parse, record, place)


def as_object(record: Any, options: Options) -> Record:
    """With a field for each dotted path that the user named."""
    if isinstance(record, Invalid):
        raise record
    if isinstance(record, list) and len(record) == 2 and isinstance(record[1], dict):  # spaCy's training pairs
        record = record[1] | {"text": record[0]}
    if not isinstance(record, dict):
        raise Invalid(f"a record must be a JSON object, not {shown(record)}.")
    for path in options.named:
        record[path] = record[path] if path in record else reduce(fields.required, path.split("."), record)
    return record


@dataclass
class _Reader:
    options: Options
    dialects: list[Dialect]

    def parse(self, value: Any, place: Place) -> Iterator[Item]:
        if isinstance(value, dict) and not self.options.spans and self._is_label_studio(value):
            return self._task(value, place)
        record = as_object(value, self.options)
        if isinstance(record.get("entities"), dict) and record.keys() <= {"entities", "relations"}:
            return iter(())  # PromptNER's list of types
        if isinstance(words := record.get("sentence"), str) and "ner" in record and " " not in words:
            record["sentence"] = list(words)  # W2NER's Chinese
        dialect = self._dialect(record) or (self.dialects[0] if len(self.dialects) == 1 else None)
        if dialect is None:
            raise Invalid(
                "the tokens must be a list of strings."
                if {"tokens", "entities"} <= record.keys()
                else f"a record with the keys {shown(list(record))} is in no known format; name its fields, as in "
                "--format text=FIELD,spans=FIELD or tokens=FIELD,tags=FIELD."
            )
        return (self._tokens if dialect.unit is list else self._text)(record, dialect, place)

    def _dialect(self, record: Record) -> Dialect | None:
        return next((dialect for dialect in self.dialects if dialect.fits(record)), None)

    def _is_label_studio(self, record: Record) -> bool:
        if self.options.name not in ("", "parquet", "datasets"):
            return self.options.name == "label-studio"
        return not ((dialect := self._dialect(record)) and dialect.unit is list) and label_studio.fits(record)

    def _task(self, record: Record, place: Place) -> Iterator[Item]:
        data, values = label_studio.gold(record, place)
        if values is None:
            place.warn("not_gold", "the task has no annotation, or only cancelled ones or predictions; left out.")
            return
        key = self.options.text or label_studio.text_key(data, values)
        document = _document(record, data, fields.required(data, key), key)
        document.spans = spans.parse(values, "result", dialects.LABEL_STUDIO, document.body)
        place.read_as(f"label-studio: the text in {key!r}, with spans in characters")
        if data is record:  # a row for each annotation
            document.rank = label_studio.time_of(record), False
            _warn_of_other_spans(record, "" if values else None, place)
        else:
            document.task = None
        yield place, document

    def _text(self, record: Record, dialect: Dialect, place: Place) -> Iterator[Item]:
        name = dialect.body_key(record) or dialect.body[0]
        document = _document(
            record, record.get(dialect.meta) if dialect.meta else record, fields.required(record, name), name
        )
        if dialect.name == "prodigy" and str(answer := record.get("answer") or "accept").strip().lower() != "accept":
            place.warn("not_gold", f"the answer is {shown(answer)}, so the task is not gold; left out.")
            return
        key, items = _chosen(record, dialect, place)
        if isinstance(items, list):
            count = len(items)
            items = [item for item in items if not isinstance(item, dict) or item.get("answer", "accept") == "accept"]
            if len(items) < count:
                place.warn("not_gold", "spans that were not accepted are left out.")
        if not record.keys().isdisjoint(dialects.PRODIGY):
            document.words = located(str(document.body), record.get("tokens")) or document.words
        document.spans = spans.parse(items, key, dialect, document.body, document.words)
        document.rank = None if dialect.name == "prodigy" else ("", bool(items))
        if self.options.offsets == "tokens":
            document.body = str(document.body).split()
        place.read_as(f"{dialect.name}: the text in {name!r}, with spans in {self.options.offsets or 'characters'}")
        yield place, document

    def _tokens(self, record: Record, dialect: Dialect, place: Place) -> Iterator[Item]:
        name = dialect.body_key(record) or dialect.body[0]
        key, items = _chosen(record, dialect, place)
        ids = {"id": fields.identifier(record, *dialect.id), "doc_id": fields.identifier(record, *dialect.doc_id)}
        body, layers = fields.required(record, name), self._layers(record, key, items)
        place.read_as(f"{dialect.name}: tokens in {name!r}, with {'tags' if layers else 'spans'} in {key!r}")
        if dialect.name == "dygie":
            yield from _dygie(body, items, dialect, ids["doc_id"], place)
        elif layers:
            yield from checked(place, fields.tokens(body), self._tagged(record, layers, len(body)), **ids)
        else:
            found = spans.parse(items, key, dialect, fields.tokens(body))
            document = Document(body, found, ids["id"], ids["doc_id"], incomplete=fields.flag(record, "incomplete"))
            document.spaces = _spaces(record.get("spaces"), len(body))
            document.inclusive = False if found and "index" in items[0] else dialect.inclusive
            document.text = fields.text(record["text"], "'text'") if isinstance(record.get("text"), str) else None
            yield place, document

    def _layers(self, record: Record, key: str, items: Any) -> list[str]:
        """The fields that hold a tag for each token."""
        if self.options.tags:
            return self.options.tags.split("+")
        if key in ("entities", "entity_mentions") or not (
            items and isinstance(items, list) and isinstance(items[0], str | int)
        ):
            return []
        return [key, *(name for name in record if name == f"nested_{key}")]

    def _tagged(self, record: Record, layers: list[str], length: int) -> Iterator[Any]:
        entities = []
        for key in layers:
            if not isinstance(cells := record[key], list) or len(cells) != length:
                raise Invalid(f"{key!r} must list a tag for each of the {length} tokens, not {shown(cells)}.")
            cells = [str(cell) if type(cell) is int else fields.text(cell, "a tag").strip() for cell in cells]
            # Parts of speech are also "tags", so labels without B- need a sign that they are entities.
            meant = "O" in cells or "ner" in key or key in self.options.named or cells[0].isdecimal()
            bare = meant and not any(map(tags.has_prefix, cells))
            entities += tags.decode([tags.parse(cell, bare, self.options.labels) for cell in cells])[0]
        return entities


def _document(record: Record, meta: Any, text: Any, name: str) -> Document:
    """A text without its spans. Our own exports keep a sentence's id and tokens in `meta`."""
    text, meta = fields.text(text, shown(name)), meta if isinstance(meta, dict) else {}
    own, task = fields.identifier(meta, "cnl_ray_sentence"), fields.identifier(record, "id", "_input_hash")
    document = Document(text, (), own, fields.identifier(meta, "doc_id") or (None if own else task))
    document.words, document.inclusive = located(text, meta.get("cnl_ray_tokens")), False if own else None
    document.task = hash((task, own, text)) if task else None
    return document


def _chosen(record: Record, dialect: Dialect, place: Place) -> tuple[str, Any]:
    """The field that holds the labels, and its items."""
    present = [key for key in dialect.spans if key in record] or [dialect.spans[0]]
    filled = [key for key in present if record.get(key)]
    lists = [key for key in filled if isinstance(record[key], list | dict)]
    key = next(iter([key for key in lists if spans.looks_like_spans(record[key])] or lists or filled or present))
    items = record.get(key, []) if dialect.marks else fields.required(record, key)
    if items is None:
        place.warn("null_entities", f"{key!r} is null; read as no entities.")
    _warn_of_other_spans(record, key if filled else None, place)
    return key, [] if items in (None, "") else items


def _warn_of_other_spans(record: Record, chosen: str | None, place: Place) -> None:
    """Beside filled labels, only a field that some tool keeps its labels in is worth a warning."""
    for key in record if chosen is None else record.keys() & dialects.SPANS:
        if key != chosen and key not in _NO_ENTITIES and chosen != "" and spans.looks_like_spans(record[key]):
            place.warn("unread_field", f"{key!r} looks like spans but is not read; --format spans={key} reads it.")


def _spaces(value: Any, length: int) -> tuple[bool, ...] | None:
    if value is not None and not (isinstance(value, list) and len(value) == length and all(v in (0, 1) for v in value)):
        raise Invalid(f"'spaces' must hold true or false for each of the {length} tokens.")
    return tuple(map(bool, value)) if value else None


def _dygie(sentences: Any, lists: Any, dialect: Dialect, doc_id: str | None, place: Place) -> Iterator[Item]:
    """Its offsets run through the whole document."""
    if not isinstance(lists, list) or len(lists) != len(sentences):
        raise Invalid(f"'ner' must hold a list for each of the {len(sentences)} sentences.")
    firsts = accumulate((len(fields.tokens(tokens)) for tokens in sentences), initial=0)
    for tokens, items, first in zip(sentences, lists, firsts, strict=False):
        found = moved(spans.parse(items, "ner", dialect, tokens), first.__rsub__, first.__rsub__)
        yield place, Document(fields.tokens(tokens), found, doc_id=doc_id, inclusive=True)
