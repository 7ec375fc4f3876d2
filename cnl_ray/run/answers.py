"""Answers about spans, in users' files and in the run's `answers/`, which no step owns.

Each sitting has a file of its own there and replaces it whole, which any storage does atomically. The `.json` files
beside them are a served writer's.
"""

import json
import logging
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import groupby, repeat
from typing import NamedTuple, TypeAlias

import pyarrow as pa

from cnl_ray.core.answers import Answer, Span, settled
from cnl_ray.core.errors import InputError
from cnl_ray.core.seeding import fingerprint
from cnl_ray.files import Json, Location
from cnl_ray.formats import fields
from cnl_ray.formats.containers import json_files
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.options import Options
from cnl_ray.formats.problems import Invalid, Place, Problems, shown
from cnl_ray.run.folder import looks_like_a_run

log = logging.getLogger(__name__)

Given: TypeAlias = Mapping[str, Sequence[Answer]]  # by the path that the user named
FOLDER = "answers"
_SUFFIX, _GIVEN = ".jsonl", "given"
# About every second true answer differs from the guess, so nobody has read this many that agree in a row, or in all.
_UNREAD_IN_A_ROW, _UNREAD_IN_ALL = 30, 10


class _Line(NamedTuple):
    answer: Answer
    place: Place
    at: str
    is_skipped: bool
    is_as_guessed: bool
    is_unread: bool = False


class _Snapshot(Location):
    def open(self) -> pa.NativeFile:
        """In one request, since an open page may replace the file between two."""
        with self.filesystem.open_input_stream(self.path, compression=None) as stream:
            return pa.BufferReader(stream.read())


class Sitting:
    """Stores answers as they come. A call that fails changes nothing."""

    def __init__(self, run_root: Location, kind: str) -> None:
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:8]}-{kind}{_SUFFIX}"
        self.file = run_root / FOLDER / name
        self._acts: list[bytes] = []

    def add(self, answers: Iterable[Answer], skipped: bool = False) -> None:
        """As one act, which `undo` takes back."""
        self.add_dated(zip(answers, repeat(_now())), skipped)

    def add_dated(self, answers: Iterable[tuple[Answer, str]], skipped: bool = False) -> None:
        marks = {"skipped": True} if skipped else {}
        self._save([*self._acts, as_lines(answer._asdict() | {"at": at} | marks for answer, at in answers)])

    def undo(self) -> None:
        self._save(self._acts[:-1])

    def _save(self, acts: list[bytes]) -> None:
        if acts:
            self.file.write_bytes(b"".join(acts))
        else:
            self.file.delete()
        self._acts = acts


def as_lines(records: Iterable[Json]) -> bytes:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def read_answers(file: Location, types: Collection[str], answered: Collection[Span] = ()) -> list[Answer]:
    """Of a user's file, or of a folder's `.jsonl` files. Questions that nobody has read count as model-labelled, and
    not at all on spans that are `answered` already."""
    if not file.exists():
        raise InputError(f"{file}: no such file or folder.")
    files = file.files(_SUFFIX) if file.is_folder() else [file]
    if file.is_folder() and not looks_like_a_run(file.parent):
        for other in (each for each in file.files() if not each.name.endswith(_SUFFIX)):
            log.warning(f"{other}: is no {_SUFFIX} file, and is left out. If it holds answers, name it itself.")
    if not (lines := _by_time(files, types)):
        raise InputError(f"{file}: holds no answers.")
    return [line.answer for line in lines if not (line.is_unread and line.answer.span in answered)]


def stored_answers(run_root: Location, types: Collection[str]) -> list[Answer]:
    """Oldest first."""
    return [line.answer for line in _by_time((run_root / FOLDER).files(_SUFFIX), types)]


def skipped(run_root: Location) -> set[Span]:
    files = (run_root / FOLDER).files(_SUFFIX)
    return {line.answer.span for file in files for line in _lines(file, None) if line.is_skipped}


def not_yet_kept(run_root: Location, given: Given) -> Given:
    """Only what is new in each file, so that an old file never overrules a later one, or the page."""
    found, before = {}, [line.answer for line in _kept(run_root, _GIVEN)] if given else []
    for path, answers in given.items():
        new = _changes(before, answers) & _changes_of(run_root, path, answers)
        found[path] = [answer for answer in dict.fromkeys(answers) if answer in new]
        before += found[path]
    return found


def keep(run_root: Location, given: Given) -> None:
    """What only repeats another file is kept with that file's time: it overrules nothing, and is never new again."""
    for path, answers in given.items():
        kept = _kept(run_root, _GIVEN)
        new = _changes([line.answer for line in kept], answers)
        times = {line.answer: line.at for line in kept} | dict.fromkeys(new, _now())
        if changed := _changes_of(run_root, path, answers).intersection(times):
            dated = ((answer, times[answer]) for answer in dict.fromkeys(answers) if answer in changed)
            Sitting(run_root, _kind_of(path)).add_dated(dated)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _kept(run_root: Location, kind: str) -> list[_Line]:
    return _by_time((run_root / FOLDER).files(f"-{kind}{_SUFFIX}"), None)


def _changes_of(run_root: Location, path: str, answers: Sequence[Answer]) -> set[Answer]:
    """Since that file was last given."""
    return _changes([line.answer for line in _kept(run_root, _kind_of(path))], answers)


def _kind_of(path: str) -> str:
    return f"{fingerprint(str(Location.parse(path)))[:8]}-{_GIVEN}"


def _changes(before: Sequence[Answer], answers: Sequence[Answer]) -> set[Answer]:
    return set(settled([*before, *answers])).difference(settled(before))


def _by_time(files: Iterable[Location], types: Collection[str] | None) -> list[_Line]:
    lines = [line for file in files for line in _unread_marked(_lines(file, types)) if not line.is_skipped]
    return sorted(lines, key=lambda line: line.at)


def _unread_marked(lines: list[_Line]) -> Iterator[_Line]:
    for is_as_guessed, group in groupby(lines, lambda line: line.is_as_guessed):
        stretch = list(group)
        if is_as_guessed and (len(stretch) >= _UNREAD_IN_A_ROW or len(stretch) == len(lines) >= _UNREAD_IN_ALL):
            log.warning(
                f"{stretch[0].place}: {len(stretch):,} lines from here on still have the guess as their type, so they "
                "count as model-labelled. Remove their `guess` to confirm them. Delete those that nobody answered, "
                f"there and in the run's copy, {FOLDER}/*-{_GIVEN}{_SUFFIX}."
            )
            stretch = [line._replace(answer=line.answer._replace(by_model=True), is_unread=True) for line in stretch]
        yield from stretch


def _lines(file: Location, types: Collection[str] | None) -> list[_Line]:
    problems = Problems()
    source = Source(_Snapshot(**vars(file)), Place(problems, str(file)), Options())
    lines = []
    try:
        for place, record in json_files.records(source):
            try:
                lines.append(_line(record, place, types))
            except Invalid as error:
                place.reject(error)
    except Invalid as error:
        source.place.reject(error)
    problems.tell()
    return lines


def _line(record: object, place: Place, types: Collection[str] | None) -> _Line:
    if isinstance(record, Invalid):
        raise record
    if not isinstance(record, dict):
        raise Invalid(f"an answer is an object with tokens, start, end and type, not {shown(record)}.")
    tokens = tuple(fields.tokens(fields.required(record, "tokens")))
    start, end = (fields.offset(fields.required(record, name)) for name in ("start", "end"))
    if not 0 <= start < end <= len(tokens):
        raise Invalid(f"{start}–{end} is no span of the sentence's {len(tokens)} tokens; the end is exclusive.")
    if (given := fields.required(record, "type")) == "":
        raise Invalid("the type is empty. Write null for no entity, or delete the line.")
    if "words" in record and "".join(str(record["words"]).split()) != "".join("".join(tokens[start:end]).split()):
        cause = f"start and end mark {shown(' '.join(tokens[start:end]))}, and they count, not `words`."
        place.warn("other_words", cause)
    name = None if given is None else fields.label(given)
    is_skipped = fields.flag(record, "skipped")
    if not (name is None or types is None or name in types or is_skipped):
        raise Invalid(f"gold has no type {shown(name)}. Give one of {', '.join(sorted(types))}, or null for no entity.")
    answer = Answer(tokens, start, end, name, fields.flag(record, "by_model"))
    is_as_guessed = "guess" in record and record["guess"] == name
    return _Line(answer, place, fields.get(record, "at", str), is_skipped, is_as_guessed)
