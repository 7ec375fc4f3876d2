"""One document for each text that an annotation tool exported several times."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from cnl_ray.formats.problems import Place
from cnl_ray.formats.text.documents import Document, Item


def merged(items: Iterator[Item], again: Iterator[Item]) -> Iterator[Item]:
    """A task's records may lie anywhere. Counting them in a second reading, `again`, lets all others stream."""
    tasks, held = list[int](), defaultdict[int, list[tuple[Place, Document]]](list)
    for place, item in items:
        if not isinstance(item, Document) or item.task is None:
            yield place, item
            continue
        tasks = tasks or sorted(d.task for _, d in again if isinstance(d, Document) and d.task is not None)
        held[item.task].append((place, item))
        if len(held[item.task]) >= bisect_right(tasks, item.task) - bisect_left(tasks, item.task):
            yield _one_of(copies) if len(copies := held.pop(item.task)) > 1 else copies[0]
    yield from map(_one_of, held.values())


def _one_of(copies: list[tuple[Place, Document]]) -> Item:
    place, document = max(reversed(copies), key=lambda copy: copy[1].rank or ("", False))
    if document.rank is None:
        document = replace(document, spans=list({span[:2]: span for _, d in copies for span in d.spans}.values()))
        outcome = "their spans are joined"
    elif len({frozenset(span[:2] for span in d.spans) for _, d in copies}) > 1:
        outcome = "they differ, and this one is used as the latest" + ("" if document.rank[0] else " with labels")
    else:
        outcome = "they agree and count once"
    place.warn("repeated_text", f"{len(copies)} records label this text; {outcome}.")
    return place, document
