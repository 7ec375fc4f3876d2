"""How a column file is laid out, worked out from its first lines."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

from cnl_ray.core.eligibility import MAX_WORDS
from cnl_ray.core.sentence import Entity
from cnl_ray.formats.containers import tables
from cnl_ray.formats.options import Options
from cnl_ray.formats.problems import Invalid
from cnl_ray.formats.text.tags import PLACEHOLDERS, decode, has_prefix, is_tag, outside, parse

Row = Sequence[str]

DOCUMENT_START = "-DOCSTART"
MARKER = re.compile(r'"?-DOCSTART|"?</?[^\W\d][^<>\t]*>[\s,;|"]*$')  # or markup without tags, such as <BODY>
NUMBER = re.compile(r"\d{1,9}(?:\.\d+)?(?:[eE]\+?\d{1,2})?")
_TOKEN_NAME = re.compile(r"(?i)(?:token|word|form|wort|text)s?")
_SENTENCE_NAME = re.compile(r"(?i)sent(?:ence)?[ _-]?(?:id|idx|no|number|#)?")
_PREDICTED = re.compile(r"(?i)pred|guess|system|model")
_is_label = re.compile(r"[^\W\d][\w.-]{0,99}").fullmatch
_SEPARATORS = "\t,; |"  # of two that fit as well, the first
_SPACES = re.compile(r"[ \t]+")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_MISC_TAG = re.compile(r"(?i)(?:^|\|)(?:name|ner?|(?:named_?)?entity|bio|ner_?tag)=(O|[BIESLU][-_][^|]+)(?:\||$)")
_CHUNK = re.compile(r"(?i)(?:N|V|P|A|ADJ|ADV|CONJ|UC|Q)P|[NVP]C|SBAR|PRT|INTJ|LST")
_SAMPLE_LINES = 1000
_MAX_COLUMNS = 256


class Syntax(NamedTuple):
    separator: str
    quoted: bool
    splits: int = 0  # at most this many, where the last column's labels have spaces
    in_misc: bool = False  # CoNLL-U's tenth column holds the tag as an attribute
    outside: frozenset[tuple[int, str]] = frozenset()  # the columns that spell O otherwise, and how

    def cells(self, line: str) -> list[str]:
        cells = self._split(line)
        return ["O" if cell in self.outside else cell[1] for cell in enumerate(cells)] if self.outside else cells

    def _split(self, line: str) -> list[str]:
        if (separator := self.separator) == " " or (separator == "\t" and "\t" not in line):
            return _SPACES.split(line.strip(" \t"), self.splits)
        if separator != "\t" and separator * 2 in line:  # the separator is the token, and nobody quoted it
            line = re.sub(r"(^|(?<=\S)[@] )[@](?=[@] ?[^ @])".replace("@", separator), rf'\1"{separator}"', line)
        cells = [cell.strip(" ") or cell[:1] for cell in tables.cells(line, separator, self.quoted)]
        if self.in_misc and len(cells) == 10:
            cells[9] = found[1] if (found := _MISC_TAG.search(cells[9])) else "O"
        return cells


class Layout:
    """What each column holds."""

    def __init__(self, syntax: Syntax, rows: dict[int, Row], header: Row, commented: bool, options: Options) -> None:
        self.syntax, self.first_line = syntax, min(rows)  # lines before it are a title or a header
        columns = list(zip_longest(*rows.values(), fillvalue=""))
        values = [[cell for cell in column if cell.strip() not in PLACEHOLDERS] for column in columns]
        tagged = [at for at, cells in enumerate(values) if cells and 2 * sum(map(is_tag, cells)) >= len(cells)]
        if "O" in columns[-1] and not any(has_prefix(cell) for at in tagged for cell in values[at]):
            tagged = sorted({*tagged, len(columns) - 1})  # labels without B- may outnumber the Os
        token = _token(columns, values, tagged, header, commented)
        self.token = token = _numbered(options.tokens, header, columns) if options.tokens else token
        named = [_numbered(name, header, columns) for name in options.tags.split("+") if name]
        tagged = [at for at in tagged if at != token]
        self.doubtful = {} if named else dict(_doubtful(columns, tagged, header))  # they look like entities
        self.tags = named or [at for at in tagged if at not in self.doubtful] or tagged
        # A column that is empty in the first lines, or missing, may hold deeper tags later.
        others = range(_MAX_COLUMNS) if named else [token, *(at for at, cells in enumerate(values) if cells)]
        self.ignored = set(others).difference(self.tags)
        cells = {cell for at in self.tags for cell in values[at]}
        self.bare = not any(map(has_prefix, cells)) and not all(map(is_tag, cells))  # labels have no B- or I-
        steps = (pair for at in self.tags for pair in pairwise(("O", *columns[at])))
        self.opens_with_b = any(before == "O" and now.startswith("B-") for before, now in steps)  # unlike IOB1
        self.has_words = len(rows) < 4 or "O" not in columns[token] or not all(map(is_tag, columns[token]))

        self.index = next((at for at in range(token) if _counts_up(columns[at])), None)  # counts a sentence's tokens
        # Where the index begins again in each sentence, a stray blank line shows.
        self.restarts = self.index is not None and (commented or columns[self.index].count("1") > 1)
        names = [at for at, name in enumerate(header[: len(columns)]) if _SENTENCE_NAME.fullmatch(name) and at != token]
        runs = [len([*groupby(cells)]) for cells in values[:token]]  # unlike an offset, a sentence's name repeats
        ids = [at for at in range(token) if 2 * runs[at] <= len(rows) and _are_ids(values[at])]
        ids += [at for at in range(token) if 4 * runs[at] <= 3 * len(rows) and _mostly(NUMBER.fullmatch, values[at])]
        is_needed = not header or max(rows) - min(rows) < len(rows)  # no blank line ends a sentence
        finest = max((at for at in ids if is_needed and at != self.index), key=runs.__getitem__, default=None)
        self.sentence, self.is_named = next(iter(names), finest), bool(names)  # names the sentence
        breaks = sum(at + 1 not in rows or "EndOfSentence" in row[-1] for at, row in rows.items())
        self.stops = sum(word.endswith(tuple(".!?。！？।")) for word in columns[token][:-1])
        is_long = len(rows) > MAX_WORDS * breaks or (breaks == 1 and len(rows) > 5 * self.stops > 5)
        is_marked = self.sentence is not None or self.restarts or 1 < breaks >= self.stops
        self.is_unbroken = is_long and not is_marked and not options.trust


def is_header(row: Row, options: Options) -> bool:
    return any(_TOKEN_NAME.fullmatch(cell) or (cell in options.named and not cell.isdecimal()) for cell in row)


def find_layout(lines: Sequence[str], options: Options) -> Layout | None:
    """None where the lines are not columns of tags."""
    sample = {at: line for at, line in enumerate(lines[:_SAMPLE_LINES], 1) if not MARKER.match(line)}
    syntax = _syntax(list(sample.values()), options)
    filled = {at: row for at, line in sample.items() if "".join(row := syntax.cells(line)).strip()}
    rows: dict[int, Row] = {at: r for at, r in filled.items() if r[0][:1] != "#" or (_is_tagged(r) and "=" not in r)}
    # Without B- and I-, only its width shows that a row has a label.
    prefixed = any(has_prefix(row[-1]) for row in rows.values()) and not options.tags
    width = max((len(r) for r in rows.values() if r[1:] and not prefixed and (r[-1] == "O" or options.tags)), default=0)
    data = [at for at, r in rows.items() if _is_tagged(r) or (len(r) == width and r[-1] and not is_header(r, options))]
    above = [rows.pop(at) for at in list(rows) if not data or at < data[0]]
    if len(above) > tables.MAX_PREAMBLE or 2 * len(data) < len(rows) or not data:
        return None
    header = next((row for row in reversed(above) if is_header(row, options)), [])
    layout = Layout(syntax, rows, header, len(above) + len(rows) < len(filled), options)
    if layout.bare and syntax.separator == " " and not options.tags:
        last = [row[-1] for row in rows.values()]
        if last.count("O") < 0.4 * len(last) or not set(last).isdisjoint("ACD"):
            return None  # short lines of prose, such as "Vitamin A" and "Vitamin O"
    return layout if layout.tags and layout.has_words and max(layout.tags) < _MAX_COLUMNS else None


def _syntax(lines: list[str], options: Options) -> Syntax:
    """The one that shows the most tags, or splits the most lines where the user named the tags."""
    in_misc = any(line.count("\t") == 9 and _MISC_TAG.search(line.rpartition("\t")[2]) for line in lines)
    best, most = Syntax("\t", False), 0
    for separator in _SEPARATORS:
        if (count := sum(separator in line for line in lines)) > most:
            syntax = Syntax(separator, separator != "\t" or _has_csv_quotes(lines), 0, in_misc)
            columns = list(zip_longest(*(syntax.cells(line)[:_MAX_COLUMNS] for line in lines if line), fillvalue=""))
            if name := options.outside or next(filter(None, map(outside, columns)), ""):
                found = ((at, name) for at, cells in enumerate(columns) if 4 * cells.count(name) > len(cells))
                syntax = syntax._replace(outside=frozenset(found))
            if (count := count if options.tags else sum(_is_tagged(syntax.cells(line)) for line in lines)) > most:
                best, most = syntax, count
    rows = [best.cells(line) for line in lines if best.separator == " "]
    if len(widths := {len(row) for row in rows if row[-1] == "O"}) == 1:
        splits = widths.pop() - 1
        if any(len(row) > splits + 1 and has_prefix(row[splits]) and not is_tag(row[-1]) for row in rows):
            return best._replace(splits=splits)
    return best


def _is_tagged(row: Row) -> bool:
    return len(row) > 1 and (row[-1] in ("_", "*") or any(map(is_tag, row)))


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


def _doubtful(columns: Sequence[Row], tagged: list[int], header: Row) -> Iterator[tuple[int, str]]:
    """Columns of tags that are no level of nesting, and what they hold instead."""
    seen, predicted = set[Entity](), [at for at, name in enumerate(header) if _PREDICTED.search(name)]
    for at in sorted(tagged, key=predicted.__contains__):
        entities = decode(enumerate(parse(cell, True) if _is_label(cell) else () for cell in columns[at]))[0]
        labels = [cell[2:].upper() for cell in columns[at] if has_prefix(cell)]
        # A column of the innermost entities repeats the flat ones too, but its others lie inside the outer ones.
        new = set(entities) - seen
        is_level = new and all(any(old.contains(entity) and old[:2] != entity[:2] for old in seen) for entity in new)
        if not {"NP", "NC", "VP"}.isdisjoint(labels) and _mostly(_CHUNK.fullmatch, labels):
            yield at, "phrase chunks such as B-NP, not entities"
        elif seen and (at in predicted or (len(entities) >= max(1, 2 * len(new)) and not is_level)):
            yield at, "predictions, or a second copy of another column's entities (--format tags=N chooses)"
        else:
            seen.update(entities)


def _are_ids(cells: Row) -> bool:
    return len(cells) > 3 and all(re.search(r"\d", cell) for cell in cells)


def _token(columns: Sequence[Row], values: Sequence[Row], tagged: list[int], header: Row, commented: bool) -> int:
    if named := [at for at, name in enumerate(header[: len(columns)]) if _TOKEN_NAME.fullmatch(name)]:
        return min(named, key=lambda at: header[at].lower() == "text")
    numeric = [at for at, cells in enumerate(values) if _mostly(NUMBER.fullmatch, cells)]
    words = [at for at, cells in enumerate(values) if cells and at not in tagged and at not in numeric]
    # Ids such as 1-2 or s1_w2 are no tokens, and nor is a column of few values, such as a document's name.
    variety = {at: len(set(values[at])) for at in words if not _are_ids(values[at])}
    words = [at for at in variety if 3 * variety[at] > max(variety.values())] or words
    if len(columns) > 2 and (commented or 1 in numeric) and set(columns[0]) == {"1"} and not words:
        return 1
    if len(columns) > 2 and _counts_up(columns[0]) and (commented or 1 not in tagged):
        return words[0] if words and (_are_ids(values[1]) or 1 in numeric) and 2 in words else 1
    return words[0] if words and not (0 in tagged and {"O", "o"}.isdisjoint(values[0]) and len(tagged) > 1) else 0


def _numbered(name: str, header: Row, columns: Sequence[Row]) -> int:
    at = int(name) - 1 if name.isdecimal() else header.index(name) if name in header else -1
    if not 0 <= at < len(columns):
        raise Invalid(f"there is no column {name!r}; give its name in the header, or 1 to {len(columns)}.")
    return at
