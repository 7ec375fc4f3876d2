"""A small sample of candidates in which every outcome, strategy and type shows."""

import json
import random
from collections import defaultdict
from itertools import chain, zip_longest

from cnl_ray.files import Json
from cnl_ray.report.reasons import in_filter_order
from cnl_ray.report.sketches import Sample

_KEPT_PER_STRATEGY = 25
_REJECTED_PER_STRATEGY = 4  # for each reason
_MOST_EXAMPLES = 200
_MOST_CHARACTERS = 300_000  # of JSON, so that long sentences make fewer examples and no larger page
_LONGEST_TEXT = 600
_FIELDS = ("id", "source_id", "partner_id", "strategy", "reason", "pll", "template", "tokens", "entities")
_SOURCE_FIELDS = ("id", "tokens", "entities", "keywords")


def types_in(candidate: dict) -> list[str]:
    """The types of a candidate and of its sources."""
    sentences = [candidate, *(candidate.get("sources") or ())]
    return sorted({entity["type"] for sentence in sentences for entity in sentence.get("entities") or ()})


class Examples:
    def __init__(self, rng: random.Random) -> None:
        self._kept: defaultdict[str, Sample[dict]] = defaultdict(lambda: Sample(_KEPT_PER_STRATEGY, rng))
        self._rejected: defaultdict[tuple[str, str], Sample[dict]] = defaultdict(
            lambda: Sample(_REJECTED_PER_STRATEGY, rng)
        )
        self._by_type: defaultdict[tuple[bool, str], Sample[dict]] = defaultdict(lambda: Sample(1, rng))

    def add(self, row: dict) -> None:
        reason, strategy = row["reason"], row.get("strategy") or "unknown"
        (self._kept[strategy] if reason is None else self._rejected[reason, strategy]).add(row)
        for name in types_in(row):
            self._by_type[reason is not None, name].add(row)

    def merge(self, other: "Examples") -> None:
        for name, theirs in vars(other).items():
            for key, sample in theirs.items():
                vars(self)[name][key].merge(sample)

    def to_json(self) -> list[Json]:
        chosen: dict[str, Json] = {}
        room = _MOST_CHARACTERS
        for row in self._most_wanted_first():
            example = _example(row)
            size = len(json.dumps(example, ensure_ascii=False))
            if row["id"] not in chosen and size <= room and len(chosen) < _MOST_EXAMPLES:
                chosen[row["id"]] = example
                room -= size
        order = [None, *in_filter_order(reason for reason, _ in self._rejected)]
        return sorted(chosen.values(), key=lambda example: order.index(example["reason"]))

    def _most_wanted_first(self) -> list[dict]:
        """One of each outcome and strategy, one of each type still missing, then the strata in turns."""
        strata = [sample.items() for sample in chain(self._kept.values(), self._rejected.values())]
        wanted = [rows[0] for rows in strata]
        shown = {name for row in wanted if row["reason"] is None for name in types_in(row)}
        for rejected, name in sorted(self._by_type):  # kept rows first
            if name not in shown:
                wanted += self._by_type[rejected, name].items()
                shown.update(types_in(wanted[-1]))
        return wanted + [row for turn in zip_longest(*strata) for row in turn if row is not None]


def _example(row: dict) -> Json:
    return {field: row.get(field) for field in _FIELDS} | {
        "strategy": row.get("strategy") or "unknown",
        "detail": _shortened(row.get("detail")),
        "raw_text": _shortened(row.get("raw_text")),
        "sources": [{field: source.get(field) for field in _SOURCE_FIELDS} for source in row.get("sources") or ()],
    }


def _shortened(text: str | None) -> str | None:
    return text[:_LONGEST_TEXT] + "…" if text and len(text) > _LONGEST_TEXT else text
