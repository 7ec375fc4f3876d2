"""A labelled corpus, from a file, a folder or a glob."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from cnl_ray.core.errors import InputError
from cnl_ray.core.sentence import Sentence
from cnl_ray.files import without_secrets
from cnl_ray.formats.containers.discovery import find_sources
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.options import Options
from cnl_ray.formats.problems import Invalid, Place, Problems, shown
from cnl_ray.formats.readers import brat, column_layout, columns, docbin, evidence, records, three_line, webanno
from cnl_ray.formats.readers.repeats import merged
from cnl_ray.formats.text.documents import Document, Item, attempt
from cnl_ray.formats.writing import FORMATS, check_writable

Reader = Callable[[Source], Iterator[Item]]

_READERS: dict[str, Reader] = {"three-line": three_line.read, "brat": brat.read, "spacy": docbin.read}
_READERS |= dict.fromkeys(("bio", "iob1", "bioes", "germeval"), columns.read)  # all others are records
# In a folder, such a file is meant as data: failing to read it is a fault, where a README is only passed over.
_DATA_SUFFIX = re.compile(r"\.(?:json|jsonl|jsonlines|parquet|spacy|gz|tsv|csv|conll|iob2|bio)")
COMPANIONS = (".conf", "_config.xml", "_SUCCESS", brat.SENTENCES)


def read(path: str, format: str | None = None, *, problems: Problems | None = None) -> Iterator[Sentence]:
    """Stream a corpus. Each file's format is recognised by its content, except for what `format` settles."""
    yield from read_groups(path, format, problems or Problems(), lambda file: "")[""]


def read_groups(
    path: str, format: str | None, problems: Problems, group_of: Callable[[str], str]
) -> dict[str, Iterator[Sentence]]:
    """A stream for each group of the corpus's files, such as a split. `group_of` is given a file's path."""
    options = Options.parse(format)
    check_writable(options.name or "jsonl")

    def items(group: str, told: Problems) -> Iterator[Item]:
        for source in _documents(find_sources(path, options, told)):
            if group_of(source.location.path) == group:
                yield from attempt(source.place, evidence.settled, attempt(source.place, _read, source), source)

    groups = {group_of(source.location.path) for source in find_sources(path, options, problems)}
    again = Problems(quiet=True)
    return {g: sentences_of(path, merged(items(g, problems), items(g, again)), problems) for g in groups}


def sentences_of(
    path: str, items: Iterable[Item], problems: Problems, fault: Callable[[Sentence], str | None] | None = None
) -> Iterator[Sentence]:
    """Reports each fault, and the warnings once the reading is over. It is a fault to find no sentence."""
    skipped_before, found, labels, spellings = problems.skipped, False, set[str](), dict[str, str]()
    try:
        for at, item in items:
            for place, result in attempt(at, item.sentences, at) if isinstance(item, Document) else [(at, item)]:
                if isinstance(result, Invalid):
                    place.reject(result)
                elif isinstance(result, Sentence) and fault and (cause := fault(result)):
                    place.reject(Invalid(cause))
                elif isinstance(result, Sentence):
                    for label in (entity.type for entity in result.entities if entity.type not in labels):
                        labels.add(label)
                        _check_spelling(label, spellings, place)
                    found = True
                    yield result
    finally:
        problems.tell()
    if not found:
        valid = "valid " * (problems.skipped > skipped_before)
        raise InputError(f"{without_secrets(path)}: holds no {valid}sentences.")


def _check_spelling(label: str, spellings: dict[str, str], place: Place) -> None:
    if (first := spellings.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)) != label:
        how = "letter case" if first.casefold() == label.casefold() else "case, width or a full stop"
        place.warn("label_spelling", f"the labels {label!r} and {first!r} differ only in {how}; they stay two types.")


def _documents(sources: list[Source]) -> Iterator[Source]:
    """Each file once, with a brat text replaced by its annotations."""
    seen = set()
    for source in sources:
        if source.suffix == ".txt" and source.options.name in ("", "brat"):
            source = source.beside(".ann") or source
        if source.location.path not in seen and (source.alone or not source.location.name.endswith(COMPANIONS)):
            seen.add(source.location.path)
            yield replace(source)  # a copy, so that no file's start stays in memory


def recognise(source: Source) -> Reader | None:
    """The reader for a file, going by its content. Only brat's two files need their names to find each other."""
    if source.suffix == ".ann":
        return brat.read
    if docbin.recognise(source):
        return docbin.read
    if records.recognise(source):
        return records.read
    if source.not_text:
        return None
    if source.head.startswith(webanno.MARK):
        return webanno.read
    if three_line.recognise(source):
        return three_line.read
    if column_layout.find_layout(source.head_lines, source.options):
        return columns.read
    return three_line.read if three_line.recognise_without_entities(source) else None


def _read(source: Source) -> Iterable[Item]:
    forced = _READERS.get(source.options.name, records.read) if source.options.name else None
    is_data = source.alone or _DATA_SUFFIX.fullmatch(source.suffix)
    if source.suffix != ".ann" and not source.head.strip():
        why = "" if source.alone else "is empty"
    elif forced and is_data:
        return forced(source)
    elif source.location.name == "README.md" and source.head.startswith("---"):
        why = ""  # a data set's card
    elif reader := recognise(source):
        return (forced or reader)(source)
    elif forced and forced is not brat.read and not source.stem.upper().startswith(("README", "LICENSE")):
        return forced(source)
    elif is_data:
        raise Invalid(
            source.not_text
            or f"found no labels in a known format; the file begins {shown(source.head.strip().splitlines()[0])}. "
            "Expected records, columns with tags such as B-PER, or a brat .ann file beside it. --format names the "
            f"columns (tokens=1,tags=2), the fields (text=FIELD,spans=FIELD) or one of {', '.join(FORMATS)}."
        )
    else:
        why = "has no .ann file and no labels of its own" if source.suffix == ".txt" else "is in no known format"
    if why:
        source.place.warn("ignored_file", f"the file {why}; left out.")
    return ()
