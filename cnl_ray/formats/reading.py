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
from cnl_ray.formats.problems import Invalid, Problems, shown
from cnl_ray.formats.readers import brat, columns, docbin, plausibility, records, repeats, three_line, webanno
from cnl_ray.formats.text.documents import Item, SplitAnew, attempt
from cnl_ray.formats.writing import FORMATS, check_writable

Reader = Callable[[Source], Iterable[Item]]
_READERS: dict[str, Reader] = {"three-line": three_line.read, "brat": brat.read, "spacy": docbin.read}
_READERS |= dict.fromkeys(("bio", "iob1", "bioes", "germeval"), columns.read)  # all others are records
# In a folder, such a file is meant as data: failing to read it is a fault, where a README is only passed over.
_DATA_SUFFIX = re.compile(r"\.(?:json|jsonl|jsonlines|parquet|spacy|gz|tsv|csv|conll|iob2|bio)")


def read(
    path: str,
    format: str | None = None,
    *,
    problems: Problems | None = None,
    only: Callable[[str], bool] = bool,
    named: bool = False,
) -> Iterator[Sentence]:
    """Stream a corpus, or `only` the files with some paths. Content decides what `format` leaves open."""
    problems = problems or Problems()
    return stream(path, format, problems, lambda s: _labelled(s) if only(s.location.path) else (), named=named)


def stream(
    path: str,
    format: str | None,
    problems: Problems,
    reader: Reader,
    check: Callable[[Sentence], object] = bool,
    split_anew: SplitAnew = None,
    named: bool = False,
) -> Iterator[Sentence]:
    """Every file's sentences. Faults are reported as they come and warnings at the end; it is a fault to find none."""
    skipped, labels, spellings = problems.skipped, set[str](), dict[str, str]()
    last, number = None, 0
    try:
        for place, item in items(path, format, problems, reader):
            for sentence in sentences((place, item), split_anew, check):
                for label in (entity.type for entity in sentence.entities if entity.type not in labels):
                    labels.add(label)
                    folded = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
                    if (first := spellings.setdefault(folded, label)) != label:
                        place.warn("label_spelling", f"{label!r} and {first!r} stay two labels, though alike.")
                last, number = place, number * (place == last) + 1
                yield replace(sentence, id=f"{place}#{number}") if named and not sentence.id else sentence
    finally:
        problems.tell()
    if last is None:
        raise no_sentences(path, problems.skipped > skipped)


def sentences(item: Item, split_anew: SplitAnew, check: Callable[[Sentence], object] = bool) -> Iterator[Sentence]:
    place, document = item
    try:
        if isinstance(document, Invalid):
            raise document
        for sentence in document.sentences(place, split_anew):
            check(sentence)
            yield sentence
    except Invalid as error:
        place.reject(error)


def items(path: str, format: str | None, problems: Problems, reader: Reader) -> Iterator[Item]:
    check_writable((options := Options.parse(format)).name or "jsonl")

    def each(told: Problems) -> Iterator[Item]:
        for source in find_sources(path, options, told):
            yield from attempt(source.place, plausibility.checked, reader, source)

    return repeats.merged(each(problems), each(Problems(quiet=True)))


def no_sentences(path: str, has_invalid: bool) -> InputError:
    return InputError(f"{without_secrets(path)}: holds no {'valid ' * has_invalid}sentences.")


def recognise(source: Source) -> Reader | None:
    """The reader for a file, going by its content. Only brat's two files need their names to find each other."""
    if source.suffix == ".ann":
        return brat.read
    if docbin.recognise(source):
        return docbin.read
    if records.structured(source) or records.in_text(source):
        return records.read
    if source.not_text:
        return None
    if source.head.startswith(webanno.MARK):
        return webanno.read
    if three_line.recognise(source):
        return three_line.read
    if columns.find_layout(source.head_lines, source.options):
        return columns.read
    return three_line.read if three_line.WITHOUT_ENTITIES.match(source.head) else None


def _labelled(source: Source) -> Iterable[Item]:
    if source.suffix == ".txt" and source.options.name in ("", "brat") and (annotations := source.beside(".ann")):
        return () if annotations.location.path in source.batch else brat.read(annotations)
    forced = _READERS.get(source.options.name, records.read) if source.options.name else None
    is_data = not source.batch or _DATA_SUFFIX.fullmatch(source.suffix)
    is_meant = is_data or not (forced is brat.read or source.stem.upper().startswith(("README", "LICENSE")))
    if source.suffix != ".ann" and not source.head.strip():
        why = "is empty"
    elif reader := (forced if is_meant else None) or recognise(source):
        return (forced or reader)(source)
    elif is_data:
        raise Invalid(
            source.not_text
            or f"found no labels in a known format; the file begins {shown(source.head.strip().splitlines()[0])}. "
            "Expected records, columns with tags such as B-PER, or a brat .ann file beside it. --format names the "
            f"columns (tokens=1,tags=2), the fields (text=FIELD,spans=FIELD) or one of {', '.join(FORMATS)}."
        )
    else:
        why = "has no .ann file and no labels of its own" if source.suffix == ".txt" else "is in no known format"
    if source.batch and not source.head.startswith("---"):  # a data set's card begins so
        source.place.warn("ignored_file", f"the file {why}; left out.")
    return ()
