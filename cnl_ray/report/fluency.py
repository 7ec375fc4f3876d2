"""The PLL of the candidates that reached the fluency cut, kept and dropped apart."""

import math
from collections import Counter

from cnl_ray.files import Json

_TICKS_PER_UNIT = 100
_LIMIT = 50.0  # bounds the number of ticks; no language model scores near it
_BIN_TICKS = (1, 2, 5, 10, 20, 25, 50, 100, 200, 500)
_MOST_BINS = 48


class Fluency:
    def __init__(self) -> None:
        self._kept: Counter[int] = Counter()
        self._dropped: Counter[int] = Counter()
        self._lowest_kept, self._highest_dropped = math.inf, -math.inf

    def add(self, row: dict) -> None:
        pll = row.get("pll")
        if pll is None or not math.isfinite(pll):
            return
        pll = min(max(pll, -_LIMIT), _LIMIT)
        tick = math.floor(round(pll * _TICKS_PER_UNIT, 6))  # -1.1 * 100 is a hair under -110
        if row["reason"] is None:
            self._kept[tick] += 1
            self._lowest_kept = min(self._lowest_kept, pll)
        elif row["reason"] == "low_fluency":
            self._dropped[tick] += 1
            self._highest_dropped = max(self._highest_dropped, pll)

    def merge(self, other: "Fluency") -> None:
        self._kept += other._kept
        self._dropped += other._dropped
        self._lowest_kept = min(self._lowest_kept, other._lowest_kept)
        self._highest_dropped = max(self._highest_dropped, other._highest_dropped)

    def to_json(self) -> Json | None:
        ticks = self._kept.keys() | self._dropped.keys()
        if not ticks:
            return None
        width = next(width for width in _BIN_TICKS if max(ticks) // width - min(ticks) // width < _MOST_BINS)
        first, last = min(ticks) // width, max(ticks) // width

        def bins(counts: Counter[int]) -> list[int]:
            return [sum(counts[index * width + i] for i in range(width)) for index in range(first, last + 1)]

        return {
            "start": first * width / _TICKS_PER_UNIT,
            "bin_width": width / _TICKS_PER_UNIT,
            "kept": bins(self._kept),
            "low_fluency": bins(self._dropped),
            "lowest_kept": self._lowest_kept if self._kept else None,
            "highest_dropped": self._highest_dropped if self._dropped else None,
        }
