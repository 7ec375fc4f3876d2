"""One token a line, with a column of tags for each level of nesting."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from cnl_ray.formats import fields
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.problems import Invalid, Place, shown
from cnl_ray.formats.readers.column_layout import DOCUMENT_START, NUMBER, Layout, find_layout, is_header
from cnl_ray.formats.text import tags
from cnl_ray.formats.text.documents import Document, Item, attempt

_Rows = dict[int, list[str]]  # of one sentence, by line

_SETTING = re.compile(r"# \w[\w .]{0,40}=")  # CoNLL-U's "# text = O Romeo"
_NO_WORD = re.compile(r"\d+-\d+|\d+\.[1-9]\d*")  # CoNLL-U's index of a contraction or of an elided word


def read(source: Source) -> Iterator[Item]:
    if (layout := find_layout(source.head_lines, source.options)) is None:
        raise Invalid("found no columns with a token and tags such as B-PER; name them with --format tokens=1,tags=2.")
    for at in layout.chunks:
        outcome = "it is ignored" if at in layout.ignored else "it is read, as no other column has tags"
        message = f"column {at + 1} holds phrase chunks such as B-NP, not entities; {outcome}."
        source.place.at(layout.first_line).warn("ignored_column", message)
    kind, numbers = "labels without B-" if layout.bare else "tags", "+".join(str(at + 1) for at in layout.tags)
    source.place.read_as(f"columns split at {layout.syntax.separator!r}: tokens={layout.token + 1}, {kind}={numbers}")
    for rows, document in _blocks(source, layout):
        place, doc_id = source.place.at(next(iter(rows))), f"{source.stem}-{document}" if document else None
        yield from attempt(place, _sentence, rows, layout, source.options.labels, place, doc_id)


def _blocks(source: Source, layout: Layout) -> Iterator[tuple[_Rows, int]]:
    """The rows of each sentence, and the number of its document."""
    rows: _Rows = {}
    document = documents = 0
    gap, last_index, name, limit = True, -1.0, "", fields.MAX_TOKENS
    # Most lines of a plain file need only a split, which is several times faster.
    plain, width = layout.syntax == ("\t", False, 0, False) and layout.ignored == {layout.token} == {0}, 0
    for number, line in source.lines():
        if len(cells := line.split("\t")) == width and line[0] not in "-\t" and " " not in line and len(rows) < limit:
            rows[number] = cells
            continue
        cells, width = layout.syntax.cells(line), 0
        index = "" if layout.index is None else "".join(cells[layout.index : layout.index + 1])
        if cells[0].startswith(DOCUMENT_START):
            documents, gap = documents + ("CONFIG" not in line), True
        elif "".join(cells).strip() == index.strip():
            gap = True
        elif _NO_WORD.fullmatch(index) or (cells[0].startswith("#") and _is_comment(line, cells, layout, not gap)):
            continue
        elif number < layout.first_line:
            if not is_header(cells, source.options):
                source.place.at(number).warn("title_row", f"{shown(line)} has no tags; read as a title or header.")
        else:
            # Spreadsheets drop blank rows, but an index that starts again or a new sentence id still shows the break.
            if NUMBER.fullmatch(index):
                continues = layout.restarts and float(index) == len(rows) + 1
                gap, last_index = (gap and not continues) or float(index) <= min(last_index, 1), float(index)
            if layout.sentence is not None and (now := "".join(cells[layout.sentence : layout.sentence + 1])):
                gap, name = gap or now != name, now
            if gap and rows:
                yield rows, document
                rows = {}
            if len(rows) >= limit:
                raise Invalid((min(rows), f"no blank line ends this sentence within {limit:,} tokens."))
            rows[number], document, gap = cells, documents, "EndOfSentence" in cells[-1].split("|")
            width = len(cells) if plain and len(cells) > 1 else 0
    if rows:
        yield rows, document


def _is_comment(line: str, cells: list[str], layout: Layout, inside: bool) -> bool:
    """`#` and hashtags are tokens where they have tags, or stand inside a sentence."""
    tagged = len(cells) > layout.tags[0] and (tags.is_tag(cells[layout.tags[0]]) or layout.bare)
    return layout.token > 0 or (not inside and (not tagged or bool(_SETTING.match(line))))


def _sentence(rows: _Rows, layout: Layout, labels: str, place: Place, doc_id: str | None) -> list[Item]:
    lines, columns = list(rows), list(zip_longest(*rows.values(), fillvalue=""))
    if (shortest := min(map(len, rows.values()))) <= max(layout.token, layout.tags[0]):
        line = next(line for line in rows if len(rows[line]) == shortest)
        raise Invalid((line, f"expected a token and its tags, found only {shown(' '.join(rows[line]))}."))
    tokens, entities, faults = columns[layout.token], [], []
    if "" in tokens:
        raise Invalid((lines[tokens.index("")], f"the token in column {layout.token + 1} is empty."))
    fields.text(" ".join(tokens), "a token")
    for at, column in enumerate(columns):
        if at in layout.ignored or column.count("O") == len(column):
            continue
        cells = dict.fromkeys(column, tags.Cell())
        for cell in cells:
            try:
                cells[cell] = tags.parse(cell.strip(), layout.bare, labels, f" in column {at + 1}")
            except Invalid as error:
                faults.append((lines[column.index(cell)], error.args[0]))
        if at >= shortest and any(cells.values()):
            place.warn("ragged_rows", "the number of tags changes in this sentence; missing ones are read as O.")
        decoded, unopened = tags.decode(list(map(cells.__getitem__, column)))
        entities += decoded
        for start, _, label in unopened if layout.opens_with_b else ():
            message = f"{shown(tokens[start])} continues no entity ({label}), so it opens one."
            place.at(lines[start]).warn("stray_tag", message + ("" if start else " Is the blank line above it meant?"))
    if faults:
        raise Invalid(*faults)
    return [(place, Document(list(tokens), doc_id=doc_id, entities=entities))]
