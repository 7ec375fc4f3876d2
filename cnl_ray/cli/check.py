"""Describe a corpus and list its problems."""

from __future__ import annotations

import argparse
import io
import json
import sys
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

from cnl_ray import formats
from cnl_ray.cli import inputs
from cnl_ray.core.eligibility import (
    DEFAULT_JOB_DEPTH,
    DEV_SHARE,
    MAX_TYPES,
    MAX_WORDS,
    MOST_DEV_SENTENCES,
    left_out_reason,
)
from cnl_ray.core.errors import InputError
from cnl_ray.core.filters import text_key
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.statistics import CorpusStatistics
from cnl_ray.files import without_secrets
from cnl_ray.formats.splits import files_by_split

_REASONS = {
    "no_entities": "no entities",
    "too_long": f"more than {MAX_WORDS} tokens",
    "too_deep": f"nested more than {DEFAULT_JOB_DEPTH} deep",
    "crossing_spans": "entities that cross",
    "incomplete_labels": "an entity that spans cannot hold",
}
_MATRIX_COLUMNS = 12
_EXAMPLE_TOKENS = 20
_EXAMPLE_ENTITIES = 4


class _Errors(formats.Problems):
    """Reads on after a bad record so as to find them all, but calls each an error."""

    def announce(self, place: object, fault: str) -> None:
        print(f"error: {place}: {fault}", file=sys.stderr)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help=inputs.PATH_HELP)
    inputs.add_arguments(parser)
    parser.add_argument("--skip-invalid", action="store_true", help="list bad records as warnings, and exit with 0")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(arguments: argparse.Namespace) -> int:
    problems = (formats.Problems if arguments.skip_invalid else _Errors)(skip_invalid=True)
    statistics, reasons = CorpusStatistics(), Counter[str | None]()
    examples: dict[str, Sentence] = {}
    documents: set[str | int] = set()  # of the sources; two are enough to hold one out
    for sentence in inputs.read(arguments.paths, arguments, problems):
        reading = next(reversed(problems.readings))
        if reading not in examples or (sentence.entities and not examples[reading].entities):
            examples[reading] = sentence
        statistics.add(sentence)
        reasons[reason := left_out_reason(sentence, DEFAULT_JOB_DEPTH)] += 1
        if reason is None and len(documents) < 2:
            documents.add(sentence.doc_id or text_key(sentence.tokens))
    usable = reasons.pop(None, 0)
    result = statistics.to_json() | {"usable": usable, "left_out": dict(reasons), "problems": problems.to_json()}
    result["augment"] = ""
    if arguments.role == "corpus":
        result["augment"] = _of_splits(arguments.paths) or _forecast(len(statistics.types), usable, len(documents))
    result["readings"] = [
        {"file": file, "read_as": reading, "example": _example(examples[reading]) if reading in examples else None}
        for reading, file in problems.readings.items()
    ]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # labels in any script, on any terminal
    print(json.dumps(result, indent=1) if arguments.json else _describe(result, arguments.role))
    if problems.skipped and not arguments.skip_invalid:
        raise InputError(
            f"{without_secrets(', '.join(arguments.paths))}: invalid records: {problems.skipped:,}. "
            "Fix them, or pass --skip-invalid to go on without them."
        )
    return 0


def _of_splits(paths: Sequence[str]) -> str | None:
    for path in paths:
        if len(found := files_by_split(path)) > 1 and (held_out := [name for name in ("dev", "test") if name in found]):
            files = " and ".join(held_out)
            return f"augment takes no sources from the {files} files in {without_secrets(path)}. Check train alone."
    return None


def _forecast(types: int, usable: int, documents: int) -> str:
    """What `augment` will do with this corpus as its --train, at the default settings."""
    if types > MAX_TYPES:
        return f"augment will refuse this as --train: it has {types:,} entity types, and the limit is {MAX_TYPES:,}."
    if not usable:
        return "augment will refuse this as --train: no sentence is usable as a source."
    if documents < 2:
        return "augment will refuse this as --train without --dev: its sources are one document or sentence."
    held_out = min(MOST_DEV_SENTENCES, max(1, round(DEV_SHARE * usable)))
    return (
        f"With --dev, augment has all {usable:,} sources. Without it, whole documents with about {held_out:,} of them "
        f"become the dev set, which leaves about {usable - held_out:,}."
    )


def _example(sentence: Sentence) -> str:
    """Its tokens, then its entities, so that a wrong column or a cut word shows at a glance."""
    tokens = " | ".join(sentence.tokens[:_EXAMPLE_TOKENS]) + " …" * (len(sentence.tokens) > _EXAMPLE_TOKENS)
    entities = [f"[{' '.join(sentence.words(e))}] {e.type}" for e in sentence.entities[:_EXAMPLE_ENTITIES]]
    return f"{tokens}  →  {', '.join(entities)}" if entities else tokens


def _describe(result: dict[str, Any], role: str) -> str:
    totals = ("sentences", "tokens", "entities", "nested_sentences", "nested_entities", "max_depth")
    problems = result["problems"]
    tables: list[Sequence[Sequence[str | int]]] = [
        [(name.replace("_", " ").capitalize(), result[name]) for name in totals],
        [("Type", "Entities"), *result["types"].items()],
        [("Depth", "Sentences"), *result["depths"].items()],
        _matrix(result["label_matrix"]),
        [
            ("Augmentation", "Sentences"),
            ("usable as sources", result["usable"]),
            *((f"left out: {_REASONS.get(reason, reason)}", count) for reason, count in result["left_out"].items()),
        ]
        if role == "corpus"
        else [],
        [("Invalid records", problems["skipped"]), ("Warnings", sum(problems["warning_counts"].values()))],
    ]
    readings = [
        f"{reading['file']} was read as {reading['read_as']}" + (f"\n  {text}" if (text := reading["example"]) else "")
        for reading in result["readings"]
    ]
    return "\n\n".join([*readings, *(_table(rows) for rows in tables if len(rows) > 1), result["augment"]]).rstrip()


def _matrix(matrix: dict[str, dict[str, int]]) -> list[Sequence[str | int]]:
    inner = sorted({name for row in matrix.values() for name in row})
    if len(inner) > _MATRIX_COLUMNS:  # too wide for a terminal
        pairs = [(f"{outer} > {name}", count) for outer, row in matrix.items() for name, count in row.items()]
        return [("Outside > inside", "Pairs"), *pairs]
    rows: list[Sequence[str | int]] = [(outer, *(row.get(name, 0) for name in inner)) for outer, row in matrix.items()]
    return [("Outside \\ inside", *inner), *rows]


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def _table(rows: Sequence[Sequence[str | int]]) -> str:
    cells = [[f"{value:,}" if isinstance(value, int) else value for value in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join([row[0] + gaps[0], *(gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))]))
    return "\n".join(lines)
