"""Paragraphs that an editor wrapped at a margin."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import median

_NARROWEST = 40
_RAGGED = 0.2  # how far a full line's length may be from the usual one
_FULL = 0.9  # of the margin, since some editors break a little early
_MOST_LINES = 2000  # of a paragraph, so that a file without short lines still streams
_STOP = re.compile(r"[.!?…。！？।؟][\s\"'”’»)]*$")
_INNER_STOP = re.compile(r"[.!?…।؟][\"'”’»)]*\s+\S|[。！？]\S")
_GOES_ON = re.compile(r"[\w,;]\s*$")


def width_of(lines: Sequence[str]) -> float:
    """The usual length of the lines that break off in a sentence, where they share one; or else 0."""
    long = [(line, after.lstrip()) for line, after in pairwise(lines) if len(line) >= _NARROWEST and after.strip()]
    broken = [(len(line), after.split()[0]) for line, after in long if not _STOP.search(line)]
    if 2 * len(broken) <= len(long) or not any(map(_STOP.search, lines)):
        return 0
    width = median(length for length, _ in broken)
    even = sum(abs(len(line) - width) <= _RAGGED * width for line, _ in long)
    goes_on = sum(not word[0].isupper() for _, word in broken)
    # Headlines and utterances are of like length too, but end where the next word would still have fitted.
    margin = sorted(length for length, _ in broken)[int(0.9 * len(broken))]
    full = sum(length + 1 + len(word) > _FULL * margin for length, word in broken)
    has_prose = any(map(_INNER_STOP.search, lines)) or all(length + 1 + len(word) > margin for length, word in broken)
    is_even = 4 * even >= 3 * len(long) and 10 * full >= 9 * len(broken)
    return width if is_even and has_prose and 3 * goes_on >= len(broken) else 0


def paragraphs(lines: Iterable[tuple[int, str]], width: float, stray_breaks: bool = False) -> Iterator[dict[int, str]]:
    """Lines by their places. With `stray_breaks`, a long line of any length runs on into a small letter."""
    held, last = dict[int, str](), ""
    for at, line in lines:
        word = "".join(line.split(None, 1)[:1])
        is_full = width and len(last) + len(word) >= (1 - _RAGGED) * width
        runs_on = (width or stray_breaks) and len(last) >= _NARROWEST and word[:1].islower() and _GOES_ON.search(last)
        if held and not (word and (is_full or runs_on) and len(held) < _MOST_LINES):
            yield held
            held = {}
        if word:
            held[at] = last = line
    yield from [held] if held else ()
