"""Lays out the page's charts: scales, and the rows and cells to draw."""

import math
from collections import Counter
from typing import NamedTuple

from cnl_ray.files import Json

_HEAT_LEVELS = 5
_MATRIX_TYPES = 10


class Axis(NamedTuple):
    low: float
    high: float

    def at(self, value: float) -> str:
        return f"{100 * (value - self.low) / (self.high - self.low):.2f}%"

    def length(self, distance: float) -> str:
        return self.at(self.low + distance)

    def ticks(self) -> list[float]:
        """At most six round values."""
        least = (self.high - self.low) / 5.5
        power = 10 ** math.floor(math.log10(least))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
        return [round(i * step, 9) for i in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


def difference_axis(comparisons: list[dict]) -> Axis:
    """One scale for all intervals, with zero in the middle."""
    values = [value for row in comparisons for value in (row["difference"], *row["interval"])]
    reach = 1.15 * max([1.0, *map(abs, values)])
    return Axis(-reach, reach)


def f1_by_type(arms: dict[str, dict]) -> list[Json]:
    """Commonest first. An arm may lack a type that only another arm predicted."""
    support = {name: scores["support"] for arm in arms.values() for name, scores in arm["types"].items()}
    rows = []
    for name in sorted(support, key=lambda name: (-support[name], name)):
        f1 = {key: arm["types"][name]["f1"] for key, arm in arms.items() if name in arm["types"]}
        change = f1["silver"] - f1["gold"] if {"silver", "gold"} <= f1.keys() else None
        rows.append({"name": name, "support": support[name], "f1": f1, "change": change})
    return rows


def heat_maps(*matrices: dict[str, dict[str, int]]) -> Json:
    """The types that nest most, and each matrix as rows of (count, level).

    A level shows the cell's share of its own matrix, on a scale that all share, so that corpora of unlike size compare.
    """
    cells = [
        {(outside, inside): count for outside, row in matrix.items() for inside, count in row.items()}
        for matrix in matrices
    ]
    totals = [sum(counts.values()) or 1 for counts in cells]
    weights: Counter[str] = Counter()
    for counts in cells:
        for (outside, inside), count in counts.items():
            weights[outside] += count
            weights[inside] += count
    types = sorted(weights, key=lambda name: (-weights[name], name))[:_MATRIX_TYPES]
    peak = max(max(counts.values(), default=0) / total for counts, total in zip(cells, totals, strict=True)) or 1

    def cell(count: int, total: int) -> tuple[int, int]:
        # The root keeps rare pairs apart from each other beside one that dominates.
        return count, math.ceil(_HEAT_LEVELS * math.sqrt(count / total / peak))

    grids = [
        [[cell(counts.get((outside, inside), 0), total) for inside in types] for outside in types]
        for counts, total in zip(cells, totals, strict=True)
    ]
    return {"types": types, "hidden": len(weights) - len(types), "grids": grids}
