"""Which candidates become silver. It holds a few numbers a candidate, never the rows."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cnl_ray.core.selection import duplicates, keep_balanced, keep_best, least_fluent
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.value import value
from cnl_ray.engine.work import Barrier, Work
from cnl_ray.files import Location
from cnl_ray.store import shards
from cnl_ray.store.profile import Profile
from cnl_ray.store.shards import Row

_REASONS = pa.array([None, "uncertain_labels", "copy_of_corpus", "duplicate", "low_fluency", "low_value"])
_KEPT, _UNCERTAIN, _COPY, _DUPLICATE, _LOW_FLUENCY, _LOW_VALUE = range(6)
_NUMBERS = ["key", "pll", "doubt", "group", "entity_count", "nested"]


class Candidates(Barrier):
    """Every strategy's rows, each with the reason why it is no silver, or none."""

    settings, place = ("selection",), ""

    def __call__(self) -> int:
        return sum(_written(table, self.folder / name) for name, table in self.judged())

    def judged(self) -> Iterator[tuple[str, pa.Table]]:
        self.profile = Profile.load(self.result("gold"))
        finished = {
            shard.name.replace("train", name, 1): (strategy, shard)
            for strategy, (name, step) in enumerate(self.step.rows.items())
            for shard in shards.list_shards(self.space.folder(step))
        }
        live = pa.concat_tables(self._numbers(*each) for each in finished.values())
        outcomes = self._decide({name: live[name].to_numpy() for name in live.column_names})
        for name, (_, shard) in finished.items():
            table = shards.read_columns(shard, shards.CANDIDATES.names)
            reasons = table["reason"].combine_chunks()
            own, outcomes = np.split(outcomes, [reasons.null_count])
            reasons = pc.replace_with_mask(reasons, reasons.is_null(), _REASONS.take(own))
            yield name, table.set_column(table.column_names.index("reason"), "reason", reasons).sort_by("id")

    def _numbers(self, strategy: int, shard: Location) -> pa.Table:
        """Of the rows that are still in the running, with the `score` that ranks each within its `group`."""
        by_value = self.options.selection.by == "value"
        table = shards.read_columns(shard, [*_NUMBERS, "reason", *(["tokens", "entities", "sources"] * by_value)])
        table = table.filter(table["reason"].is_null())
        columns = {column: table[column] for column in _NUMBERS} | {"score": table["pll"]}
        if by_value:  # which sees to depth and rarity itself
            columns["score"] = pa.array([value_of(row, self.profile) for row in table.to_pylist()], pa.float64())
            columns["group"] = pa.array([strategy] * len(table), pa.int64())
        return pa.table(columns)

    def _decide(self, live: dict[str, np.ndarray]) -> np.ndarray:
        options, outcomes = self.options.selection, np.full(len(live["key"]), _KEPT, dtype=np.int8)
        uncertain = live["doubt"] > options.max_doubt  # no doubt is NaN
        outcomes[duplicates(live["key"], np.where(uncertain, -np.inf, live["score"]))] = _DUPLICATE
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
        return sum(_written(kept(shards.read_table(shard)), self.folder / shard.name) for shard in self.shards())


def kept(table: pa.Table) -> pa.Table:
    return table.filter(table["reason"].is_null()).select(shards.SILVER.names)


def corpus_keys(work: Work) -> np.ndarray:
    """Of train, dev and test."""
    corpus = shards.list_shards(work.result("gold")) + shards.list_shards(work.result("test"))
    return np.concatenate([shards.read_table(shard, ["key"])["key"].to_numpy() for shard in corpus])


def value_of(row: Row, profile: Profile) -> float:
    sources = [source["tokens"] for source in row["sources"] or ()]
    return value(Sentence.from_row(row), sources, row["doubt"] or 0.0, profile.types, profile.words)


def _written(table: pa.Table, shard: Location) -> int:
    if not shard.exists():
        shards.write_table(table, shard)
    return len(table)
