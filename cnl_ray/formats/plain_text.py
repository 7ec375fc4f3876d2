"""Unlabelled text: a sentence or a paragraph a line."""

from __future__ import annotations

from collections.abc import Iterator

from cnl_ray.core.sentence import Sentence
from cnl_ray.formats import fields, json_files, parquet
from cnl_ray.formats.discovery import find_sources
from cnl_ray.formats.documents import split_document
from cnl_ray.formats.problems import Invalid, Place, Problems
from cnl_ray.formats.reading import sentences_of
from cnl_ray.formats.registry import binary_kind, read_records
from cnl_ray.formats.segmentation import segment, tokenised_bias
from cnl_ray.formats.source import Source
from cnl_ray.formats.validation import checked, token_list


def read_text(path: str, *, problems: Problems | None = None) -> Iterator[Sentence]:
    """Stream sentences without entities from text files, or from records with `tokens` or `text`."""
    problems = Problems() if problems is None else problems
    sources, alone = find_sources(path, problems)
    texts = (source for source in sources if alone or source.suffix not in (".ann", ".conf"))
    yield from sentences_of(path, texts, _read, problems)


def _read(source: Source) -> Iterator[tuple[Place, Sentence]]:
    if parquet.recognise(source):
        return read_records(source, _parse, parquet.records)
    if cause := binary_kind(source):
        raise Invalid(cause)
    return read_records(source, _parse) if json_files.recognise(source) else _lines(source)


def _parse(record: fields.Record, place: Place) -> list[Sentence]:
    tokens, doc_id = record.get("tokens"), fields.identifier(record, "doc_id")
    if isinstance(tokens, list) and not any(isinstance(token, dict) for token in tokens):
        return checked(place, token_list(tokens), (), id=fields.identifier(record, "id"), doc_id=doc_id)
    text = fields.text(fields.required(record, "text", "tokens"), "'text'")
    return split_document(text, (), place, doc_id=doc_id or fields.identifier(record, "id"))


def _lines(source: Source) -> Iterator[tuple[Place, Sentence]]:
    bias = tokenised_bias(source.head_lines)
    for number, line in source.lines():
        if not line.strip():
            continue
        place = source.place.at(number)
        try:
            tokens, starts = segment(fields.text(line, "the line"), bias)
            sentences = split_document(line, (), place, doc_id=None, tokens=tokens, starts=starts)
        except Invalid as error:
            place.reject(error)
        else:
            yield from ((place, sentence) for sentence in sentences)
