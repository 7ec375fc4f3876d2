"""WebAnno TSV 3, as INCEpTION exports it: a token a line, with stacked labels such as `ORG[1]|LOC[2]`."""

import re
from collections.abc import Iterator
from itertools import groupby

from cnl_ray.formats import fields
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.problems import Invalid, Place, shown
from cnl_ray.formats.text import tags
from cnl_ray.formats.text.documents import Document, Item, attempt
from cnl_ray.formats.text.offsets import Span

MARK = "#FORMAT=WebAnno TSV 3"
_ROW = re.compile(r"\d+-\d+(\.\d+)?\t(\d{1,12})-(\d{1,12})\t")
_LABEL = re.compile(r"((?:\\.|[^\\|\[])+)(?:\[(\d+)\])?")
_ESCAPE = re.compile(r"\\(\W|_)")


def read(source: Source) -> Iterator[Item]:
    layers = [line.strip().split("|") for line in source.head_lines if line.startswith("#T_SP=")]
    features = [f"{layer[0].rpartition('.')[2]}.{feature}" for layer in layers for feature in layer[1:] or [""]]
    usual = [name for name in features if name == "NamedEntity.value"]
    usual = usual or [name for name in features if not re.match(r"POS|Lemma|Morph|Chunk|.*\.identifier", name)]
    names = source.options.tags.split("+") if source.options.tags else usual[:2]
    if (len(names) != 1 and not source.options.tags) or not set(names) <= set(features):
        raise Invalid(f"which of the features {features} holds the labels? Pass it as --format tags=LAYER.FEATURE.")
    source.place.read_as(f"WebAnno TSV: labels in {'+'.join(names)}")
    for is_body, group in groupby(source.lines(), lambda line: bool(line[1].strip()) and line[1][0] != "#"):
        if is_body and (lines := list(group)):
            place = source.place.at(lines[0][0])
            yield from attempt(
                place, _sentence, lines, [3 + features.index(name) for name in names], place, source.stem
            )


def _sentence(lines: list[tuple[int, str]], columns: list[int], place: Place, doc_id: str) -> Iterator[Item]:
    text, words, shift, end = "", [], 0, None
    extents: dict[tuple[int, str, object], list[int]] = {}
    for number, line in lines:
        if not (row := _ROW.match(line)) or len(cells := line.split("\t")) <= max(columns):
            raise Invalid((number, f"expected a token's number, offsets, text and labels, found {shown(line)}."))
        word = fields.text(_ESCAPE.sub(r"\1", cells[2]), "a token")
        if not row[1]:  # a whole token; the rows of its parts follow it
            text += " " * (end not in (None, row[2]))
            words.append((len(text), len(text) + len(word)))
            text, shift, end = text + word, len(text) - int(row[2]), row[3]
        start = int(row[2]) + shift
        for column, label, name in ((at, *found) for at in columns for found in _LABEL.findall(cells[at].strip())):
            if label.startswith("I-") and not name:  # some projects type tags as labels
                name = next((key[2] for key in reversed(extents) if key[:2] == (column, label[2:])), "")
            if label not in ("_", "O"):
                key = column, label[2:] if tags.has_prefix(label) and label[0] in "BI" else label, name or number
                extents.setdefault(key, [start, start, number])[1] = max(start + len(word), extents[key][1])
    if unlabelled := [line for (_, label, _), (_, _, line) in extents.items() if label == "*"]:
        place.at(unlabelled[0]).warn(
            "blank_entity", "a span has no label; it is left out, and its sentence is not augmented."
        )
    spans = [
        Span(((s, e),), fields.label(_ESCAPE.sub(r"\1", key[1])), None, line)
        for key, (s, e, line) in extents.items()
        if key[1] != "*"
    ]
    yield place, Document(text, spans, None, doc_id, words, {0}, incomplete=bool(unlabelled))
