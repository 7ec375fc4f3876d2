"""WebAnno TSV 3, as INCEpTION exports it: a token a line, with stacked labels such as `ORG[1]|LOC[2]`."""

import re
from collections.abc import Iterator
from itertools import groupby

from cnl_ray.formats import fields
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.problems import Invalid, Place, shown
from cnl_ray.formats.text.documents import Document, Item, attempt
from cnl_ray.formats.text.offsets import Span

MARK = "#FORMAT=WebAnno TSV 3"
_ROW = re.compile(r"\d+-\d+(\.\d+)?\t(\d{1,12})-(\d{1,12})\t")
_LABEL = re.compile(r"([BI]-)?((?:\\.|[^\\|\[])+)(\[\d+\])?")  # some projects type tags as labels
_ESCAPE = re.compile(r"\\(\W|_)")


def read(source: Source) -> Iterator[Item]:
    layers = [line.strip().split("|") for line in source.head_lines if line.startswith("#T_SP=")]
    features = [f"{layer[0].rpartition('.')[2]}.{feature}" for layer in layers for feature in layer[1:] or [""]]
    likely = [name for name in features if not re.match(r"POS\.|Lemma\.|Morph|Chunk\.|.*\.identifier", name)]
    names = source.options.named or [*{"NamedEntity.value"}.intersection(features)] or likely
    if not set(names) <= set(features) or (len(names) > 1 and not source.options.named):
        raise Invalid(f"which of the features {features} holds the labels? Pass it as --format tags=LAYER.FEATURE.")
    for name in (name for name in likely if name not in names and not source.options.named):
        source.place.warn("unread_field", f"{name!r} may hold labels but is not read; --format tags={name} reads it.")
    source.place.read_as(f"WebAnno TSV: labels in {names}")
    columns = [3 + features.index(name) for name in names]
    rows = ((number, line) for number, line in source.lines() if line.strip() and line[0] != "#")
    for lines in (list(group) for _, group in groupby(rows, lambda row: row[1].partition("-")[0])):
        yield from attempt(place := source.place.at(lines[0][0]), _sentence, lines, columns, place, source.stem)


def _sentence(lines: list[tuple[int, str]], columns: list[int], place: Place, doc_id: str) -> Iterator[Item]:
    text, words, shift, last_end, spans = "", [], 0, None, dict[tuple[int, str, object], Span]()
    for number, line in lines:
        if not (row := _ROW.match(line)) or len(cells := line.split("\t")) <= max(columns, default=2):
            raise Invalid((number, f"expected a token's number, offsets, text and labels, found {shown(line)}."))
        word = fields.text(_ESCAPE.sub(r"\1", cells[2]), "a token")
        if not row[1]:  # a whole token; the rows of its parts follow it
            text += " " * (last_end not in (None, row[2]))
            words.append((len(text), len(text) + len(word)))
            text, shift, last_end = text + word, len(text) - int(row[2]), row[3]
        extent = (int(row[2]) + shift, int(row[2]) + shift + len(word))
        for column, (prefix, label, name) in ((at, found) for at in columns for found in _LABEL.findall(cells[at])):
            opened = (key for key in reversed(spans) if prefix == "I-" and key[:2] == (column, label))
            key = next(opened, (column, label, name or number))
            edges = (*extent, *spans[key].parts[0]) if key in spans else extent
            spans[key] = Span(((min(edges), max(edges)),), fields.label(_ESCAPE.sub(r"\1", label)))
    if incomplete := any(label == "*" for _, label, _ in spans):
        place.warn("blank_entity", "a span has no label; it is left out, and its sentence is not augmented.")
    labelled = [span for (_, label, _), span in spans.items() if label.strip() not in ("_", "O", "*")]
    yield place, Document(text, labelled, None, doc_id, words, {0}, incomplete=incomplete)
