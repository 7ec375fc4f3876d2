"""A file's records as they are, each with its text: read to be labelled and written again, so none is left out."""

import base64
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from cnl_ray.files import Json
from cnl_ray.formats import extras, fields
from cnl_ray.formats.containers import marked_text, tables
from cnl_ray.formats.containers.discovery import find_sources
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.options import Options
from cnl_ray.formats.problems import Invalid, Place, Problems, shown
from cnl_ray.formats.readers import dialects, records
from cnl_ray.formats.text import wrapping
from cnl_ray.formats.text.segmentation import tokenised_bias

_TEXTS = (*extras.TEXTS, *dialects.TEXTS)
_UNSAFE = re.compile("[\x85\u2028\u2029\ud800-\udfff]")  # `splitlines` breaks at them, or UTF-8 has no bytes for them


class Whole(NamedTuple):
    place: Place
    fields: Json
    body: str | list[str] | Invalid  # a text, tokens, or why there is neither
    bias: int | None = None  # how far the lines around a text speak for its being tokenised


def read_whole(path: str, format: str | None, problems: Problems) -> Iterator[Whole]:
    for source in find_sources(path, Options.parse(format), problems):
        try:
            yield from _of_file(source)
        except Invalid as error:
            source.place.reject(error)


def json_line(record: Json) -> str:
    """Parquet's dates and decimals become text, and its bytes Base64."""
    line = json.dumps(
        record, ensure_ascii=False, default=lambda v: base64.b64encode(v).decode() if isinstance(v, bytes) else str(v)
    )
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def _of_file(source: Source) -> Iterator[Whole]:
    if reader := extras.corpus_reader(source):
        for place, item in reader(source):
            if isinstance(item, Invalid):
                yield Whole(place, {}, item)
            else:
                own = {"id": item.id, "doc_id": item.doc_id, "tokens": isinstance(item.body, list) and item.body}
                yield Whole(place, {key: value for key, value in own.items() if value}, item.body)
    elif found := records.structured(source) or extras.table(source, verbatim=True) or marked_text.records(source):
        yield from (_of_record(place, value, source.options) for place, value in found)
    elif extras.is_prose(source):
        bias, width = tokenised_bias(source.head_lines), wrapping.width_of(source.head_lines)
        for lines in wrapping.paragraphs(source.lines(), width) if width else ({n: line} for n, line in source.lines()):
            place, text = source.place.at(min(lines)), "\n".join(lines.values())
            yield _of_record(place, {"id": str(place), "text": text}, Options())._replace(bias=bias)


def _of_record(place: Place, value: object, options: Options) -> Whole:
    if isinstance(value, str) or (isinstance(value, list) and set(map(type, value)) == {str}):
        value = {"text" if isinstance(value, str) else "tokens": value}
    own = value if isinstance(value, dict) else {}
    try:
        body = _body(records.as_object(value, options), options, place)
    except Invalid as error:
        return Whole(place, own, error)
    if own.get("entities"):
        place.warn("replaced_field", "the record's own 'entities' are replaced by the model's.")
    return Whole(place, own, body)


def _body(record: Json, options: Options, place: Place) -> str | list[str]:
    record = fields.get(record, "data", dict) | record  # a Label Studio task
    keys = {key.strip().casefold(): key for key in record} | {key: key for key in record}  # a sheet's, in any case
    wanted = options.named or ("text", "tokens", *_TEXTS, *dialects.TOKENS, "sentences")
    found = (keys[spelling] for name in wanted for spelling in (name, name.casefold()) if spelling in keys)
    if (key := next(found, None)) is None:
        raise Invalid(f"a record with the keys {shown(list(record))} has no 'text'; name it with --format text=FIELD.")
    if record[key] is None:
        place.warn("empty_record", f"{key!r} is null, so the record has no entities.")
        return ""
    body = record[key] if key.casefold() in _TEXTS or key == options.text else tables.decoded(record[key])
    if key == "text" or not isinstance(body, list):
        return fields.text(body, repr(key))
    are_sentences = "token" not in key and 2 * sum(" " in part for part in fields.tokens(body)) > len(body)
    return "\n".join(body) if are_sentences else fields.tokens(body)
