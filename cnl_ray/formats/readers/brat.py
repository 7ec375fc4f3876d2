"""brat's standoff format: a `.txt` and an `.ann` file for each document."""

import re
from collections.abc import Iterator
from itertools import accumulate, islice

from cnl_ray.formats import fields
from cnl_ray.formats.containers import discovery, json_files
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.problems import Invalid, shown
from cnl_ray.formats.text.documents import Document, Item
from cnl_ray.formats.text.offsets import Span
from cnl_ray.formats.text.segmentation import located

_TEXT_BOUND = re.compile(r"(T\S*)\s+(\S[^\t]{0,200}?) (\d+ \d+(?:; ?\d+ \d+)*+)(?:\s(.*))?", re.ASCII)
_EVENT = re.compile(r"E\S*\s+[^\s:]+:(\S+)")
_OTHER = re.compile(r"[RAMN]\d\S*\s|[RAMN]\S*\t|[#*]")  # relations, attributes, normalisations, notes


def read(source: Source) -> Iterator[Item]:
    if source.suffix != ".ann" or not (text_source := source.beside(".txt")):
        raise Invalid(f"brat needs both {source.stem}.ann and {source.stem}.txt.")
    source.place.read_as("brat: a text with spans in characters")
    try:
        with text_source.open() as file:  # with its line ends as they are, since offsets count them
            text = fields.text(file.read(fields.MAX_RECORD_CHARACTERS + 1), "the text")
        if len(text) > fields.MAX_RECORD_CHARACTERS:
            raise Invalid(fields.TOO_LARGE)
    except Invalid as error:
        yield text_source.place, error
        return
    document = Document(text, _spans(source), doc_id=source.stem)
    if kept := source.beside(discovery.BRAT_TOKENS):
        records = [record if isinstance(record, dict) else {} for _, record in json_files.records(kept)]
        lines = [fields.tokens(fields.required(record, "cnl_ray_tokens")) for record in records]
        labels = {name: label for record in records for name, label in fields.get(record, "labels", dict).items()}
        document.spans = [s._replace(label=fields.label(labels.get(s.label, s.label))) for s in document.spans]
        if words := located(text, [token for line in lines for token in line]):
            document.words, document.doc_id = words, fields.identifier(records[0], "doc_id")
            document.starts = {words[at][0] for at in accumulate(map(len, lines)) if at < len(words)}
        else:
            kept.place.warn("changed_text", "the text was changed after its export, so it is tokenised anew.")
    yield source.place, document


def _spans(source: Source) -> list[Span]:
    stripped = ((number, line.replace("\xa0", " ").strip()) for number, line in source.lines())
    lines = dict(islice((item for item in stripped if item[1] and not _OTHER.match(item[1])), fields.MAX_ENTITIES + 1))
    if len(lines) > fields.MAX_ENTITIES:
        raise Invalid((max(lines), f"the document has more than the limit of {fields.MAX_ENTITIES:,} annotations."))
    if triggers := {event[1] for event in map(_EVENT.match, lines.values()) if event}:
        source.place.warn("event_triggers", f"{len(triggers)} spans mark events, not entities; left out.")
    entities = [number for number, line in lines.items() if not (_EVENT.match(line) or line.split()[0] in triggers)]
    return fields.each(lambda number: _span(lines[number], number), entities)


def _span(line: str, number: int) -> Span:
    try:
        if not (bound := _TEXT_BOUND.fullmatch(line)):
            raise Invalid(f"expected an annotation such as 'T1<tab>ORG 4 18<tab>its text', found {shown(line)}.")
        edges = [fields.offset(edge) for edge in re.findall(r"\d+", bound[3])]
        return Span(tuple(zip(edges[::2], edges[1::2], strict=True)), fields.label(bound[2]), bound[4], number)
    except Invalid as error:
        raise Invalid((number, *error.args)) from None
