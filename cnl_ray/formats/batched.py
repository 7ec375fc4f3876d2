"""Unlabelled text whose words and sentences are found elsewhere: this process only cuts it into batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from cnl_ray.core.sentence import Sentence
from cnl_ray.formats import extras, reading
from cnl_ray.formats.problems import Invalid, Place, Problems
from cnl_ray.formats.text.documents import Document, Item, SplitAnew

Result = TypeVar("Result")
Batch = list[tuple[tuple[Any, ...], Document | Invalid]]  # each with its place, less the one to tell

_BATCH_CHARACTERS = 500_000
_CHARACTERS_A_TOKEN = 5


class _Noted(Problems):
    """Problems for another process to report."""

    def __init__(self) -> None:
        self.warned: list[tuple[tuple[Any, ...], str, str]] = []
        self.rejected: list[list[tuple[tuple[Any, ...], str]]] = []

    def warn(self, place: Place, kind: str, message: str) -> None:
        self.warned.append((place[1:], kind, message))

    def reject(self, faults: list[tuple[Place, str]]) -> None:
        self.rejected.append([(place[1:], message) for place, message in faults])


def map_text(
    use: Callable[[list[Sentence]], Result],
    path: str,
    format: str | None,
    problems: Problems,
    spread: Callable = map,
    split_anew: SplitAnew = None,
) -> Iterator[Result]:
    """`use` on what `read_text` gives, a batch at a time and in order. `spread` is a `map` that may run elsewhere."""
    skipped, found = problems.skipped, 0
    batches = _batches(reading.items(path, format, problems, extras.text))
    try:
        for count, result, noted in spread(partial(_split, use, split_anew), batches):
            for place, kind, message in noted.warned:
                problems.warn(Place(problems, *place), kind, message)
            for faults in noted.rejected:
                problems.reject([(Place(problems, *place), message) for place, message in faults])
            found += count
            yield result
    finally:
        problems.tell()
    if not found:
        raise reading.no_sentences(path, problems.skipped > skipped)


def _batches(items: Iterable[Item]) -> Iterator[Batch]:
    batch, size = Batch(), 0
    for place, item in items:
        batch.append((place[1:], item))
        body = item.body if isinstance(item, Document) else "x" * 100
        size += len(body) * (1 if isinstance(body, str) else _CHARACTERS_A_TOKEN)
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _split(use: Callable[[list[Sentence]], Result], split_anew: SplitAnew, batch: Batch) -> tuple[int, Result, _Noted]:
    noted, sentences = _Noted(), list[Sentence]()
    for at, item in batch:
        place = Place(noted, *at)
        try:
            if isinstance(item, Invalid):
                raise item
            found = item.sentences(place, split_anew)
            sentences += [replace(each, entities=()) if each.entities else each for each in found]
        except Invalid as error:
            place.reject(error)
    return len(sentences), use(sentences), noted
