"""Unlabelled text whose words and sentences are found elsewhere: this process only cuts it into batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import TypeVar

from cnl_ray.core.sentence import Sentence
from cnl_ray.formats import extras, reading
from cnl_ray.formats.problems import Place, Problems
from cnl_ray.formats.text.documents import Document, Item, SplitAnew

Result = TypeVar("Result")

_BATCH_CHARACTERS = 500_000
_CHARACTERS_A_TOKEN = 5


class _Noted(Problems):
    """Problems for another process to report."""

    def __init__(self) -> None:
        self.reports: list[Callable[[Problems], None]] = []

    def warn(self, place: Place, kind: str, message: str) -> None:
        self.reports.append(methodcaller("warn", place, kind, message))

    def reject(self, faults: list[tuple[Place, str]]) -> None:
        self.reports.append(methodcaller("reject", faults))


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
            for report in noted.reports:
                report(problems)
            found += count
            yield result
    finally:
        problems.tell()
    if not found:
        raise reading.no_sentences(path, problems.skipped > skipped)


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch, size, noted = list[Item](), 0, _Noted()
    for place, item in items:
        batch.append((place._replace(problems=noted), item))
        body = item.body if isinstance(item, Document) else "x" * 100
        size += len(body) * (1 if isinstance(body, str) else _CHARACTERS_A_TOKEN)
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size, noted = [], 0, _Noted()
    if batch:
        yield batch


def _split(
    use: Callable[[list[Sentence]], Result], split_anew: SplitAnew, batch: list[Item]
) -> tuple[int, Result, Problems]:
    found = (sentence for item in batch for sentence in reading.sentences(item, split_anew))
    sentences = [replace(each, entities=()) if each.entities else each for each in found]
    return len(sentences), use(sentences), batch[0][0].problems
