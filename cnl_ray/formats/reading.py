"""A labelled corpus, from a file, a folder or a glob."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from cnl_ray.core.errors import InputError
from cnl_ray.core.sentence import Sentence
from cnl_ray.files import without_secrets
from cnl_ray.formats import brat
from cnl_ray.formats.discovery import find_sources
from cnl_ray.formats.problems import Invalid, Place, Problems, shown
from cnl_ray.formats.registry import FORMATS, Reader, binary_kind, format_named, recognise
from cnl_ray.formats.source import Source
from cnl_ray.formats.validation import Spellings

# In a folder, such a file is meant as data: failing to read it is a fault, where a README is only passed over.
_DATA_SUFFIXES = {
    ".json",
    ".jsonl",
    ".jsonlines",
    ".parquet",
    ".spacy",
    ".gz",
    ".tsv",
    ".csv",
    ".conll",
    ".iob2",
    ".bio",
}
_COMPANIONS = (".conf", "_config.xml", "_SUCCESS")


def read(path: str, format: str | None = None, *, problems: Problems | None = None) -> Iterator[Sentence]:
    """Stream a corpus. Each file's format is recognised by its content, unless `format` names it."""
    problems = Problems() if problems is None else problems
    forced = format_named(format).read if format else None
    sources, alone = find_sources(path, problems)
    spellings = Spellings()

    def records(source: Source) -> Iterable[tuple[Place, Sentence]]:
        reader = _reader(source, forced, alone)
        for place, sentence in reader(source) if reader else ():
            spellings.add(sentence, place)
            yield place, sentence

    yield from sentences_of(path, _documents(sources, forced), records, problems)


def sentences_of(
    path: str,
    sources: Iterable[Source],
    records: Callable[[Source], Iterable[tuple[Place, Sentence]]],
    problems: Problems,
) -> Iterator[Sentence]:
    """Those of every file in turn. It is a fault to find none."""
    skipped_before, found = problems.skipped, False
    for source in sources:
        try:
            # A copy, so that no file's start stays in memory.
            for _, sentence in records(Source(source.location, source.place)):
                found = True
                yield sentence
        except Invalid as error:
            source.place.reject(error)
    if not found:
        valid = "valid " * (problems.skipped > skipped_before)
        raise InputError(f"{without_secrets(path)}: holds no {valid}sentences.")


def _documents(sources: list[Source], forced: Reader | None) -> Iterator[Source]:
    """Each file once, with a brat text replaced by its annotations."""
    paired = forced in (None, brat.read)
    seen = set()
    for source in sources:
        if paired and source.suffix == ".txt":
            source = brat.partner(source, ".ann") or source
        if source.location.path not in seen:
            seen.add(source.location.path)
            yield source


def _reader(source: Source, forced: Reader | None, alone: bool) -> Reader | None:
    if not alone and source.location.name.endswith(_COMPANIONS):
        return None
    if source.suffix != ".ann" and not source.head.strip():
        if not alone:
            source.place.warn("ignored_file", "the file is empty.")
        return None
    is_data = alone or source.suffix in _DATA_SUFFIXES
    if forced and is_data:
        return forced
    if reader := recognise(source):
        return forced or reader
    if forced and forced is not brat.read and not source.stem.upper().startswith(("README", "LICENSE")):
        return forced
    if not is_data:
        why = "has no .ann file and no labels of its own" if source.suffix == ".txt" else "is in no known format"
        source.place.warn("ignored_file", f"the file {why}; left out.")
        return None
    first = shown(source.head.strip().partition("\n")[0])
    raise Invalid(
        binary_kind(source)
        or f"found no labels in a known format; the file begins {first}. Expected JSON records, columns with tags "
        f"such as B-PER, or a brat .ann file beside it. --format names one of {', '.join(FORMATS)}."
    )
