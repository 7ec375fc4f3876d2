"""How a column file is laid out, worked out from its first lines."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import NamedTuple

from cnl_ray.formats.containers import tables
from cnl_ray.formats.limits import MAX_PREAMBLE
from cnl_ray.formats.options import Options
from cnl_ray.formats.problems import Invalid
from cnl_ray.formats.text.tags import PLACEHOLDERS, has_prefix, is_tag

Row = Sequence[str]

DOCUMENT_START = "-DOCSTART"
NUMBER = re.compile(r"\d{1,9}(?:\.\d+)?(?:[eE]\+?\d{1,2})?")
TOKEN_NAME = re.compile(r"(?i)(?:token|word|form|wort|text)s?")
_SENTENCE_NAME = re.compile(r"(?i)sent(?:ence)?[ _-]?(?:id|idx|no|number|#)?")
_SEPARATORS = ("\t", ", ", "; ", ",", ";", " ", "|")  # of two that fit as well, the first
_SPACES = re.compile(r"[ \t]+")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_MISC_TAG = re.compile(r"(?i)(?:^|\|)(?:name|ner?|entity|bio|ner_?tag)=(O|[BIESLU]-[^|]+)(?:\||$)")
_CHUNK = re.compile(r"(?i)(?:N|V|P|A|ADJ|ADV|CONJ|UC|Q)P|[NVP]C|SBAR|PRT|INTJ|LST")
_SAMPLE_LINES = 1000
_MAX_COLUMNS = 256


class Syntax(NamedTuple):
    separator: str
    quoted: bool
    splits: int = 0  # at most this many, where the last column's labels have spaces
    in_misc: bool = False  # CoNLL-U's tenth column holds the tag as an attribute

    def cells(self, line: str) -> list[str]:
        separator = self.separator
        if separator == " " or (separator == "\t" and "\t" not in line):
            return _SPACES.split(line.strip(" \t"), self.splits)
        if separator != "\t" and line.startswith(separator * 2) and line.strip(separator + " "):
            return [separator, *self.cells(line[2:])] if line[2:3] != separator else line.split(separator)
        cells = [cell.strip(" ") or cell[:1] for cell in tables.cells(line, separator, self.quoted)]
        if self.in_misc and len(cells) == 10:
            cells[9] = found[1] if (found := _MISC_TAG.search(cells[9])) else "O"
        return cells


@dataclass(frozen=True)
class Layout:
    syntax: Syntax
    first_line: int  # lines before it are a title or a header
    width: int
    token: int
    tags: list[int]
    ignored: set[int]  # every other column holds tags, also one that the first lines lack
    index: int | None  # counts the tokens of a sentence
    restarts: bool  # the index begins again in each sentence, so a stray blank line shows
    sentence: int | None  # names the sentence
    chunks: list[int]  # phrase chunks, which look like entities
    bare: bool  # labels have no B- or I-
    opens_with_b: bool  # unlike IOB1


def is_header(row: Row, options: Options) -> bool:
    return any(TOKEN_NAME.fullmatch(cell) or (cell in options.named and not cell.isdecimal()) for cell in row)


def find_layout(lines: Sequence[str], options: Options) -> Layout | None:
    """None where the lines are not columns of tags."""
    sample = [(at, line) for at, line in enumerate(lines[:_SAMPLE_LINES], 1) if not line.startswith(DOCUMENT_START)]
    syntax = _syntax([line for _, line in sample], bool(options.tags))
    filled = [(at, row) for at, line in sample if "".join(row := syntax.cells(line)).strip()]
    rows = [(at, row) for at, row in filled if not row[0].startswith("#") or (_is_tagged(row) and "=" not in row)]
    width = max((len(row) for _, row in rows if row[-1] == "O" or options.tags), default=0)
    last = {row[-1] for _, row in rows if len(row) == width > 1 and not is_header(row, options)}
    bare = bool(options.tags or last - {"O", "o", *PLACEHOLDERS}) and not any(map(has_prefix, last))

    def is_data(row: Row) -> bool:
        return _is_tagged(row) or (bare and len(row) == width and not is_header(row, options))

    skipped = next((count for count, (_, row) in enumerate(rows) if is_data(row)), len(rows))
    data = [row for _, row in rows[skipped:]]
    if skipped > MAX_PREAMBLE or not data or 2 * sum(map(is_data, data)) < len(data):
        return None
    header = next((row for _, row in reversed(rows[:skipped]) if is_header(row, options)), [])
    columns, commented = list(zip_longest(*data, fillvalue="")), len(rows) < len(filled)
    values = [[cell for cell in column if cell.strip() not in PLACEHOLDERS] for column in columns]
    tagged = [at for at, cells in enumerate(values) if cells and 2 * sum(map(is_tag, cells)) >= len(cells)]
    if bare := bare and (
        bool(options.tags) or not any(_mostly(is_tag, values[at]) and any(map(has_prefix, values[at])) for at in tagged)
    ):
        tagged = sorted({*tagged, width - 1})
    token = (
        _numbered(options.tokens, header, columns)
        if options.tokens
        else _token(columns, values, tagged, header, commented)
    )
    tagged = [at for at in tagged if at != token]
    chunks = [at for at in tagged if _holds_chunks(values[at])]
    ignored = {at for at, cells in enumerate(values) if cells and at not in tagged} | {token}
    if options.tags:
        tagged, chunks = [_numbered(name, header, columns) for name in options.tags.split("+")], []
        ignored = set(range(_MAX_COLUMNS)).difference(tagged)
    elif len(chunks) < len(tagged):
        tagged, ignored = [at for at in tagged if at not in chunks], ignored.union(chunks)
    only_tags = len(data) > 3 and "O" in columns[token] and all(map(is_tag, columns[token]))
    if not tagged or only_tags or len(columns) > _MAX_COLUMNS:
        return None
    index = next((at for at in range(token) if _counts_up(columns[at])), None)
    sentences = [at for at, name in enumerate(header[: len(columns)]) if _SENTENCE_NAME.fullmatch(name) and at != token]
    numeric = [at for at in range(token) if at != index and not header and _mostly(NUMBER.fullmatch, values[at])]
    sentences += [at for at in numeric if len(set(values[at])) < len(data)]
    restarts = index is not None and (commented or columns[index].count("1") > 1)
    opens_with_b = any(a == "O" and b.startswith("B-") for at in tagged for a, b in pairwise(("O", *columns[at])))
    sentence, ignored = next(iter(sentences), None), ignored.union(sentences)
    return Layout(
        syntax,
        rows[skipped][0],
        len(columns),
        token,
        tagged,
        ignored,
        index,
        restarts,
        sentence,
        chunks,
        bare,
        opens_with_b,
    )


def _syntax(lines: list[str], named: bool) -> Syntax:
    """The one that shows the most tags, or splits the most lines where the user named the tags."""
    in_misc = any(line.count("\t") == 9 and _MISC_TAG.search(line.rpartition("\t")[2]) for line in lines)
    best, most = Syntax("\t", False), 0
    for separator in _SEPARATORS:
        if (count := sum(separator in line for line in lines)) > most:
            syntax = Syntax(separator, separator != "\t" or _has_csv_quotes(lines), 0, in_misc)
            if (count := count if named else sum(_is_tagged(syntax.cells(line)) for line in lines)) > most:
                best, most = syntax, count
    rows = [best.cells(line) for line in lines if best.separator == " "]
    if len(widths := {len(row) for row in rows if row[-1] == "O"}) == 1:
        splits = widths.pop() - 1
        if any(len(row) > splits + 1 and has_prefix(row[splits]) and not is_tag(row[-1]) for row in rows):
            return best._replace(splits=splits)
    return best


def _is_tagged(row: Row) -> bool:
    return len(row) > 1 and (row[-1] == "_" or any(map(is_tag, row)))


def _has_csv_quotes(lines: Sequence[str]) -> bool:
    """Between tabs a quotation mark is a token, unless a spreadsheet has visibly quoted the cells."""
    cells = {cell for line in lines if '"' in line for cell in line.split("\t")}
    inner = [found[1] for found in map(_QUOTED.fullmatch, cells) if found]
    return '"O"' in cells or ('"' not in cells and any('""' in text or is_tag(text) for text in inner))


def _mostly(test: Callable[[str], object], cells: Row) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def _counts_up(column: Row) -> bool:
    """Whether a column numbers the tokens. One that numbers the sentences repeats its values."""
    numbers = [float(cell) for cell in column if NUMBER.fullmatch(cell)]
    if 2 * len(numbers) <= len(column) or len(set(numbers)) == 1:
        return list(column) == ["1"]
    if any(before == now > 1 for before, now in pairwise(numbers)):
        return False
    return 2 * sum(now == before + 1 or now <= 1 for before, now in pairwise(numbers)) >= len(numbers)


def _holds_chunks(cells: Row) -> bool:
    labels = [cell[2:].upper() for cell in cells if has_prefix(cell)]
    return not {"NP", "NC", "VP"}.isdisjoint(labels) and _mostly(_CHUNK.fullmatch, labels)


def _holds_ids(cells: Row) -> bool:
    """Such as 1-2 or s1_w2 on every row, or a document's name again and again."""
    repeats = sum(before == now for before, now in pairwise(cells))
    return len(cells) > 3 and (all(re.search(r"\d", cell) for cell in cells) or 2 * repeats > len(cells))


def _token(columns: Sequence[Row], values: Sequence[Row], tagged: list[int], header: Row, commented: bool) -> int:
    if named := [at for at, name in enumerate(header[: len(columns)]) if TOKEN_NAME.fullmatch(name)]:
        return min(named, key=lambda at: header[at].lower() == "text")
    numeric = [at for at, cells in enumerate(values) if _mostly(NUMBER.fullmatch, cells)]
    words = [at for at, cells in enumerate(values) if cells and at not in tagged and at not in numeric]
    words = [at for at in words if not _holds_ids(values[at])] or words
    if len(columns) > 2 and (commented or 1 in numeric) and set(columns[0]) == {"1"} and not words:
        return 1
    if len(columns) > 2 and _counts_up(columns[0]) and (commented or 1 not in tagged):
        return words[0] if words and (_holds_ids(values[1]) or (1 in numeric and 2 in words)) else 1
    return words[0] if words and not (0 in tagged and {"O", "o"}.isdisjoint(values[0]) and len(tagged) > 1) else 0


def _numbered(name: str, header: Row, columns: Sequence[Row]) -> int:
    at = int(name) - 1 if name.isdecimal() else header.index(name) if name in header else -1
    if not 0 <= at < len(columns):
        raise Invalid(
            f"there is no column {name!r}; give a name from the header, or a number from 1 to {len(columns)}."
        )
    return at
