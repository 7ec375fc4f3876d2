"""One token a line, with a column of tags for each level of nesting."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import regex

from cnl_ray.formats import fields
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.problems import Invalid, Place, shown
from cnl_ray.formats.readers.column_layout import DOCUMENT_START, MARKER, NUMBER, Layout, Syntax, find_layout, is_header
from cnl_ray.formats.text import tags
from cnl_ray.formats.text.documents import Document, Item, attempt

_SETTING = re.compile(r"# \w[\w .]{0,40}=")  # CoNLL-U's "# text = O Romeo"
_NO_WORD = re.compile(r"\d+-\d+|\d+\.[1-9]\d*")  # CoNLL-U's index of a contraction or of an elided word
_ENDED = regex.compile(r"(?<!\b(?:Mrs?|Dr|St|\p{Lu}) ?)[.!?。！？।](?: [\"\p{Pf})])?$")
_BEGINS = regex.compile(r"[\p{Lu}\p{Lo}\d\p{Ps}\p{Pi}]")

_Row = list[tags.Cell] | Invalid  # a line's tags in each column; empty outside every entity


class _Block(NamedTuple):
    """The lines of one sentence."""

    line: int
    document: int
    tokens: list[str]
    tagged: dict[int, tuple[int, _Row]]  # by token, with its line


def read(source: Source) -> Iterator[Item]:
    if (layout := find_layout(source.head_lines, source.options)) is None:
        raise Invalid("found no columns with a token and tags such as B-PER; name them with --format tokens=1,tags=2.")
    for at, content in layout.doubtful.items():
        outcome = "it is ignored" if at in layout.ignored else "it is read, as no other column has tags"
        message = f"column {at + 1} holds {content}; {outcome}."
        source.place.at(layout.first_line).warn("ignored_column", message)
    if layout.is_unbroken:
        if not layout.stops:
            raise Invalid((layout.first_line, "no blank line ends this sentence, nor a full stop; add blank lines."))
        source.place.warn("no_sentence_breaks", "no blank lines end the sentences, so full stops, ! and ? end them.")
    kind, numbers = "labels without B-" if layout.bare else "tags", "+".join(str(at + 1) for at in layout.tags)
    source.place.read_as(f"columns split at {layout.syntax.separator!r}: tokens={layout.token + 1}, {kind}={numbers}")
    for block in _blocks(source, layout):
        yield from attempt(place := source.place.at(block.line), _sentence, block, layout, source.stem, place)


def _blocks(source: Source, layout: Layout) -> Iterator[_Block]:
    block, documents = _Block(0, 0, tokens := list[str](), {}), 0
    gap, ended, width, last_index, name = True, False, 0, -1.0, ""
    # Most lines end in the same few tags. Remembering them makes a plain file several times faster to read.
    plain = layout.syntax == Syntax("\t", False) and layout.ignored == {layout.token} == {0} and not layout.is_unbroken
    remembered, known, limit = defaultdict[int, dict[str, _Row]](dict), dict[str, _Row](), fields.MAX_TOKENS
    for number, line in source.lines():
        token, _, rest = line.partition("\t")
        row = known.get(rest)
        if row is None or not (token.isalnum() or (token.isprintable() and token.strip(" -#<") == token != "")):
            cells = layout.syntax.cells(line) if line else [""]
            index = "" if layout.index is None else "".join(cells[layout.index : layout.index + 1])
            now = "" if layout.sentence is None else "".join(cells[layout.sentence : layout.sentence + 1])
            is_blank = "".join(cells).strip() in (index.strip(), now, index + now, now + index)
            if is_blank or MARKER.match(line):
                if not is_blank and DOCUMENT_START not in line:
                    source.place.at(number).warn("marker_row", f"{shown(cells[0])} has no tags; read as a break.")
                documents, gap = documents + (cells[0].startswith(DOCUMENT_START) and "CONFIG" not in line), True
                continue
            if _NO_WORD.fullmatch(index) or (cells[0].startswith("#") and _is_comment(line, cells, layout, not gap)):
                continue
            if number < layout.first_line:
                if not is_header(cells, source.options):
                    source.place.at(number).warn("title_row", f"{shown(line)} has no tags; read as a title or header.")
                continue
            if now:  # a blank row in the middle of a named sentence is a stray one
                gap, name = now != name or (gap and not (layout.is_named and tokens[-1] not in ".!?。")), now
            # Spreadsheets drop blank rows, but an index that starts again or a new sentence id still shows the break.
            if NUMBER.fullmatch(index):
                continues = layout.restarts and float(index) == len(tokens) + 1 > 1
                gap, last_index = (gap and not continues) or float(index) <= min(last_index, 1), float(index)
            gap, ended = gap or ended, "EndOfSentence" in cells[-1].split("|")
            if not gap and len(cells) != width and max(width, len(cells)) - 1 not in layout.ignored and cells[-1]:
                source.place.at(number).warn("ragged_rows", "the number of tags changes; missing ones are read as O.")
            (token, row), width = _row(cells, layout, source.options.labels), len(cells)
            if layout.is_unbroken and _ENDED.search(" ".join(tokens[-2:])):
                is_first = _BEGINS.match(token) or (token.isalpha() and tokens[0].islower())
                gap = gap or bool(is_first and not any(cell.startswith(("I-", "E-", "L-")) for cell in cells))
            if plain and rest and len(known := remembered[width]) < limit and isinstance(row, list):
                known[rest] = row
        if gap:
            yield from [block] if block.line else ()
            block, gap = _Block(number, documents, tokens := [], {}), False
        elif len(tokens) >= limit:
            raise Invalid((block.line, f"no blank line ends this sentence within {limit:,} tokens."))
        if row:
            block.tagged[len(tokens)] = number, row
        tokens.append(token)
    yield from [block] if block.line else ()


def _is_comment(line: str, cells: list[str], layout: Layout, inside: bool) -> bool:
    """`#` and hashtags are tokens where they have tags, or stand inside a sentence."""
    tagged = len(cells) > layout.tags[0] and (tags.is_tag(cells[layout.tags[0]]) or layout.bare)
    return layout.token > 0 or (not inside and (not tagged or bool(_SETTING.match(line))))


def _row(cells: list[str], layout: Layout, labels: str) -> tuple[str, _Row]:
    try:
        if len(cells) <= max(layout.token, layout.tags[0]):
            raise Invalid(f"expected a token and its tags, found only {shown(layout.syntax.separator.join(cells))}.")
        if not fields.text(cells[layout.token], "a token"):
            raise Invalid(f"the token in column {layout.token + 1} is empty.")
        tagged = ((at, cell) for at, cell in enumerate(cells) if at not in layout.ignored)
        row = [tags.parse(c.strip(), layout.bare, labels, at + 1) for at, c in tagged]
    except Invalid as error:
        return "", error
    return cells[layout.token], row if any(row) else []


def _sentence(block: _Block, layout: Layout, stem: str, place: Place) -> list[Item]:
    layers, entities, doc_id = defaultdict(list), [], f"{stem}-{block.document}" if block.document else None
    for at, (_, row) in block.tagged.items():
        if isinstance(row, Invalid):
            raise Invalid(*((line, bad.args[0]) for line, bad in block.tagged.values() if isinstance(bad, Invalid)))
        for column, cell in compress(enumerate(row), row):
            layers[column].append((at, cell))
    for decoded, unopened in map(tags.decode, layers.values()):
        entities += decoded
        for at, _, label in unopened if layout.opens_with_b else ():
            hint = "" if at else " Is the blank line above it meant?"
            message = f"{shown(block.tokens[at])} continues no entity ({label}), so it opens one.{hint}"
            place.at(block.tagged[at][0]).warn("stray_tag", message)
    tokens = [token[1:] if token[:1] == "'" and tags.FORMULA.match(token) else token for token in block.tokens]
    return [(place, Document(tokens, doc_id=doc_id, entities=entities))]
