"""Records in CSV or TSV, named by the header row."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

import pyjson5

from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.fields import MAX_RECORD_CHARACTERS
from cnl_ray.formats.problems import Invalid, Place, shown

MAX_PREAMBLE = 10  # lines of title above a header
SEPARATORS = "\t,;|"
LISTS = re.compile(r"""(?m)(?:^|[\t,;|]) ?"?\[ *(?:[\[(]\d|\{["']|["']+\w[^"'\n]*["']+[,\]\s])""")  # in any cell
_LIST = re.compile(r"""\s*(?:\[\s*(?:[\[({"'\d-]|\]\s*$)|\{\s*["'])""")
_PRINTED = re.compile(r"""("(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|\d++)(\s++(?=["'\d]))?|[()]""")  # tuples, numpy
_BARE_QUOTES = re.compile(r'(?:^|\t)"(?:[^"]|"")*+"[^\t\n]', re.MULTILINE)  # a spreadsheet quotes only whole cells


class Header(NamedTuple):
    line: int  # 0 where the columns have only numbers
    separator: str
    names: list[str]


def cells(line: str, separator: str, quoted: bool = True) -> list[str]:
    if quoted and '"' in line:
        with suppress(csv.Error):  # a bare quotation mark is a token
            return next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t", strict=True))
    return line.split(separator)


def find_header(source: Source, wanted: Collection[str], others: Collection[str] = ()) -> Header | None:
    """The first row with one of the wanted names, in any letter case."""
    known = {name.casefold(): name for name in (*wanted, *others)}
    for number, line in enumerate(source.head_lines[:MAX_PREAMBLE], 1):
        for separator in SEPARATORS:
            names = [known.get(name := cell.strip().casefold(), name) for cell in cells(line, separator)]
            if source.options.text.isdecimal() and len(names) > 1:
                return Header(0, separator, [str(at) for at in range(1, len(names) + 1)])
            if not set(names).isdisjoint(wanted):
                return Header(number, separator, names)
    return None


def separator_of(source: Source) -> str | None:
    """The one that gives the first rows the same number of cells, and more than one."""
    lines = [line for line in source.head_lines[:100] if line.strip() and line.count('"') % 2 == 0]
    widths = {separator: {len(cells(line, separator)) for line in lines} for separator in SEPARATORS}
    return next((separator for separator, found in widths.items() if len(found) == 1 and found != {1}), None)


def records(
    source: Source, header: Header, texts: Collection[str], verbatim: bool = False
) -> Iterator[tuple[Place, object]]:
    """Outside the columns of `texts`, a cell may hold a list as JSON or as Python prints it.

    With `verbatim`, names and cells stay as they are written, and rows of empty cells count.
    """
    csv.field_size_limit(MAX_RECORD_CHARACTERS)
    bare = header.separator == "\t" and _BARE_QUOTES.search(source.head)
    lines = _as_written(source) if verbatim else (line + "\n" for _, line in source.lines())
    quote = None if bare else '"'
    is_spaced = not verbatim or f"{header.separator} " in "".join(source.head_lines[header.line - 1 : header.line])
    rows = csv.reader(lines, delimiter=header.separator, quotechar=quote, skipinitialspace=is_spaced, strict=True)
    names, width, line = header.names, len(header.names), 1
    try:
        for row in rows:
            place, line = source.place.at(line), rows.line_num + 1
            if verbatim and rows.line_num == header.line and len(row) == width:
                names = [name if row.count(name) == 1 else f"{name}#{at}" for at, name in enumerate(row, 1)]
            if rows.line_num == header.line or not (row if verbatim else "".join(row).strip()):
                continue
            if rows.line_num < header.line:
                place.warn("title_row", f"{shown(' '.join(row))} stands above the header; read as a title.")
            elif "".join(row[width:]).strip():
                yield place, Invalid(f"{len(row)} cells under a header of {width}; does a cell lack its quotes?")
            elif verbatim:
                yield place, dict(zip(names, row + [""] * width, strict=False))
            else:
                yield place, {n: c if n in texts else decoded(c) for n, c in zip(header.names, row, strict=False)}
    except csv.Error as error:
        raise Invalid((line, f"a quotation mark is out of place ({error}). The rest cannot be read.")) from None


def _as_written(source: Source) -> Iterator[str]:
    with source.open() as file:
        yield from iter(lambda: file.readline(MAX_RECORD_CHARACTERS + 1), "")


def decoded(cell: object) -> object:
    if isinstance(cell, str) and _LIST.match(cell):
        with suppress(pyjson5.Json5DecoderException):  # the field's reader says what it expected instead
            return pyjson5.decode(_PRINTED.sub(lambda m: m[1] + "," * bool(m[2]) if m[1] else "[]"[m[0] == ")"], cell))
    return cell
