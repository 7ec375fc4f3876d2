"""A sentence that is too long for a model, in parts that overlap by half."""

from collections.abc import Iterator, Sequence

_WINDOW_WORDS = 128


def windows(sizes: Sequence[int], room: int) -> Iterator[tuple[int, int]]:
    """The whole where it fits. `sizes` are each word's subwords, none of them more than `room`."""
    start = 0
    while True:
        end, used = start, 0
        while end < min(len(sizes), start + _WINDOW_WORDS) and (used := used + sizes[end]) <= room:
            end += 1
        yield start, end
        if end == len(sizes):
            return
        start += max(1, (end - start) // 2)
