"""Which candidates become silver. It holds a few numbers a candidate, never the rows."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cnl_ray.core.near_copies import NearCopies
from cnl_ray.core.selection import duplicates, keep_balanced, keep_best, least_fluent
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.value import value
from cnl_ray.engine.spread import spread
from cnl_ray.engine.work import Barrier, Work
from cnl_ray.files import Location
from cnl_ray.store import shards
from cnl_ray.store.profile import Profile
from cnl_ray.store.shards import Row

_REASONS = pa.array([None, "uncertain_labels", "copy_of_corpus", "near_copy", "duplicate", "low_fluency", "low_value"])
_KEPT, _UNCERTAIN, _COPY, _NEAR_COPY, _DUPLICATE, _LOW_FLUENCY, _LOW_VALUE = range(7)
_NUMBERS = ["key", "pll", "doubt", "group", "entity_count", "nested"]


class _Verdict(NamedTuple):
    name: str  # among the candidates
    shard: Location
    outcomes: np.ndarray  # of its rows that had no reason yet


class Candidates(Barrier):
    """Every strategy's rows, each with the reason why it is no silver, or none."""

    settings, place = ("selection",), ""

    def __call__(self) -> int:
        return sum(spread(partial(_write_judged, self.folder), self._verdicts()))

    def judged(self) -> Iterator[pa.Table]:
        return (_with_reasons(verdict) for bundle in self._verdicts() for verdict in bundle)

    def _verdicts(self) -> Iterator[list[_Verdict]]:
        self.profile, self.held_out = Profile.load(self.result("gold")), held_out(self)
        bundles = [
            (strategy, name, bundle)
            for strategy, (name, step) in enumerate(self.step.rows.items())
            for bundle in shards.bundles(shards.list_shards(self.space.folder(step)))
        ]
        # Each strategy has a bundle, which alone is no reason for tasks.
        numbers = list((spread if len(bundles) > len(self.step.rows) else map)(self._numbers, bundles))
        tables = [table for bundle in numbers for table in bundle]
        live = pa.concat_tables(tables)
        outcomes = self._decide({name: live[name].to_numpy() for name in live.column_names})
        parts = iter(np.split(outcomes, np.cumsum(list(map(len, tables)))))
        verdicts = {
            shard.path: _Verdict(shard.name.replace("train", name, 1), shard, next(parts))
            for _, name, bundle in bundles
            for shard in bundle
        }
        for bundle in shards.bundles(verdict.shard for verdict in verdicts.values()):
            yield [verdicts[shard.path] for shard in bundle]

    def _numbers(self, bundle: tuple[int, str, list[Location]]) -> list[pa.Table]:
        """Of the rows that are still in the running, with the `score` that ranks each within its `group`."""
        by_value, (strategy, _, files), found = self.options.selection.by == "value", bundle, []
        for shard in files:
            table = shards.read_columns(shard, [*_NUMBERS, "reason", "tokens", *(["entities", "sources"] * by_value)])
            table = table.filter(table["reason"].is_null())
            rows = table.drop_columns(["key", "pll", "group"]).to_pylist()
            columns = {column: table[column] for column in _NUMBERS} | {"score": table["pll"]}
            columns["near"] = pa.array([bool(self.held_out.copied(row["tokens"])) for row in rows], pa.bool_())
            if by_value:  # which sees to depth and rarity itself
                columns["score"] = pa.array([value_of(row, self.profile) for row in rows], pa.float64())
                columns["group"] = pa.array([strategy] * len(table), pa.int64())
            found.append(pa.table(columns))
        return found

    def _decide(self, live: dict[str, np.ndarray]) -> np.ndarray:
        options, outcomes = self.options.selection, np.full(len(live["key"]), _KEPT, dtype=np.int8)
        uncertain = live["doubt"] > options.max_doubt  # no doubt is NaN
        outcomes[duplicates(live["key"], np.where(uncertain, -np.inf, live["score"]))] = _DUPLICATE
        outcomes[live["near"]] = _NEAR_COPY
        outcomes[np.isin(live["key"], corpus_keys(self))] = _COPY
        outcomes[uncertain] = _UNCERTAIN
        if options.by == "value" and options.fluency_cut:
            left = np.flatnonzero(outcomes == _KEPT)
            outcomes[left[least_fluent(live["pll"][left], live["group"][left], options.fluency_cut)]] = _LOW_FLUENCY
        left = np.flatnonzero(outcomes == _KEPT)
        scores, groups, entities, nested = (live[name][left] for name in ("score", "group", "entity_count", "nested"))
        rate = options.count / max(len(left), 1) if options.count else options.keep_rate
        share = self.profile.nested / self.profile.types.total()
        best = (
            keep_balanced(scores, groups, entities, nested, rate, share) if options.balance else keep_best(scores, rate)
        )
        outcomes[left[~best]] = _LOW_VALUE if options.by == "value" else _LOW_FLUENCY
        return outcomes


class Silver(Barrier):
    place = ""

    def __call__(self) -> int:
        return sum(spread(self._write, shards.bundles(self.shards())))

    def _write(self, bundle: list[Location]) -> int:
        return sum(_written(kept(shards.read_table(shard)), self.folder / shard.name) for shard in bundle)


def kept(table: pa.Table) -> pa.Table:
    return table.filter(table["reason"].is_null()).select(shards.SILVER.names)


def corpus_keys(work: Work) -> np.ndarray:
    """Of train, dev and test."""
    corpus = shards.list_shards(work.result("gold")) + shards.list_shards(work.result("test"))
    return np.concatenate([shards.read_table(shard, ["key"])["key"].to_numpy() for shard in corpus])


def held_out(work: Work) -> NearCopies:
    """Of dev and test."""
    share = work.options.selection.near_copy
    files = shards.list_shards(work.result("gold"), "dev") + shards.list_shards(work.result("test")) if share else []
    return NearCopies((row["tokens"] for row in shards.rows_of(files, ["tokens"])), share)


def value_of(row: Row, profile: Profile) -> float:
    sources = [source["tokens"] for source in row["sources"] or ()]
    return value(Sentence.from_row(row), sources, row["doubt"] or 0.0, profile.types, profile.words)


def _with_reasons(verdict: _Verdict) -> pa.Table:
    table = shards.read_columns(verdict.shard, shards.CANDIDATES.names)
    reasons = table["reason"].combine_chunks()
    reasons = pc.replace_with_mask(reasons, reasons.is_null(), _REASONS.take(verdict.outcomes))
    return table.set_column(table.column_names.index("reason"), "reason", reasons).sort_by("id")


def _write_judged(folder: Location, bundle: list[_Verdict]) -> int:
    return sum(_written(_with_reasons(verdict), folder / verdict.name) for verdict in bundle)


def _written(table: pa.Table, shard: Location) -> int:
    if not shard.exists():
        shards.write_table(table, shard)
    return len(table)
