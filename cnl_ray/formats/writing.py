"""A corpus, written in the format that its user trains or reviews with."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from cnl_ray.core.errors import InputError
from cnl_ray.core.sentence import Sentence
from cnl_ray.files import without_secrets
from cnl_ray.formats.containers.staging import staged
from cnl_ray.formats.problems import log
from cnl_ray.formats.readers.docbin import require_spacy
from cnl_ray.formats.writers import binary, brat, lines, records
from cnl_ray.formats.writers.common import Losses

_WRITERS: dict[str, tuple[str, Callable[[Any, Path, Losses], None]]] = {  # with the usual suffix
    "jsonl": (".jsonl", partial(records.write, lambda sentence, *_: sentence.to_row())),
    "parquet": (".parquet", binary.parquet),
    "datasets": ("", binary.dataset),
    "promptner": (".json", partial(records.write, records.promptner)),
    "mentions": (".jsonlines", partial(records.write, records.mentions)),
    "w2ner": (".json", partial(records.write, records.w2ner, array=True)),
    "gliner": (".json", partial(records.write, records.gliner, array=True)),
    "bio": (".tsv", partial(lines.columns, "bio")),
    "iob1": (".tsv", partial(lines.columns, "iob1")),
    "bioes": (".tsv", partial(lines.columns, "bioes")),
    "germeval": (".tsv", partial(lines.columns, "bio", indexed=True)),
    "three-line": (".txt", lines.three_line),
    "brat": ("", brat.write),
    "label-studio": (".json", partial(records.write, records.label_studio, array=True)),
    "doccano": (".jsonl", partial(records.write, records.doccano)),
    "prodigy": (".jsonl", partial(records.write, records.prodigy)),
    "spacy": (".spacy", binary.docbin),
}
_TO_CORRECT: dict[str, Callable[..., None]] = {
    "label-studio": partial(records.write, records.label_studio_prediction, array=True),
    "brat": brat.write,
}
_FOLDERS = {"brat": brat.is_export, "datasets": binary.is_dataset}
FORMATS = tuple(_WRITERS)


def check_writable(format: str) -> None:
    """Raise `InputError` now, rather than after a long job, for an unknown format or a missing extra."""
    if format not in _WRITERS:
        raise InputError(f"unknown format {format!r}; choose one of {', '.join(FORMATS)}.")
    if format == "spacy":
        require_spacy("the format 'spacy'")


def default_name(format: str, stem: str) -> str:
    check_writable(format)
    return stem + _WRITERS[format][0]


def write(
    sentences: Iterable[Sentence] | Mapping[str, Iterable[Sentence]],
    path: str,
    format: str,
    *,
    overwrite: bool = False,
    types_to_offer: Collection[str] = (),
) -> int:
    """Write the sentences, warn of any loss, and return their number. Only `datasets` keeps named splits apart.

    With `types_to_offer`, the labels are a model's, for a person to correct.
    """
    check_writable(format)
    losses, count, writer = Losses(), 0, _WRITERS[format][1]
    if types_to_offer and format in _TO_CORRECT:
        writer = partial(_TO_CORRECT[format], types=types_to_offer)

    def counted(split: Iterable[Sentence]) -> Iterator[Sentence]:
        nonlocal count
        for sentence in split:
            count += 1
            if sentence.incomplete and format not in ("jsonl", "parquet", "datasets"):
                losses["a sentence that lacks an entity is written without its 'incomplete' mark"] += 1
            yield sentence

    given = sentences if isinstance(sentences, Mapping) else {"train": sentences}
    splits = {name: counted(split) for name, split in given.items()}
    with staged(path, overwrite, _FOLDERS.get(format)) as target:
        writer(splits if format == "datasets" else chain(*splits.values()), target, losses)
    for what, times in losses.items():
        log.warning("%s: in the %s format, %s (%s×).", without_secrets(path), format, what, f"{times:,}")
    return count
