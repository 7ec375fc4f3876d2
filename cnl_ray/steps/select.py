"""Which candidates become silver. It holds a few numbers a candidate, never the rows."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cnl_ray.config import Settings
from cnl_ray.core.filters import text_key
from cnl_ray.core.near_copies import NearCopies
from cnl_ray.core.selection import duplicates, keep_balanced, keep_best, least_fluent, may_contradict
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.value import value
from cnl_ray.engine.spread import spread
from cnl_ray.engine.step import Barrier
from cnl_ray.files import Location
from cnl_ray.run import shards
from cnl_ray.run.profile import Profile
from cnl_ray.run.shards import Row
from cnl_ray.steps.answered import STRATEGY, Answered
from cnl_ray.steps.drafting import WithProfile
from cnl_ray.steps.gold import Gold, Test

_REASONS = pa.array([None, "uncertain_labels", "copy_of_corpus", "near_copy", "duplicate", "low_fluency", "low_value"])
_KEPT, _UNCERTAIN, _COPY, _NEAR_COPY, _DUPLICATE, _LOW_FLUENCY, _LOW_VALUE = range(7)
_NUMBERS = ["pll", "doubt", "group", "entity_count", "nested"]


class _Verdict(NamedTuple):
    name: str  # among the candidates
    shard: Location
    outcomes: np.ndarray  # of its rows that had no reason yet


class Guarded(WithProfile, Barrier):
    """Knows what no new sentence may copy. Keys come from the tokens, since a shard's may be of another release."""

    def configure(self, settings: Settings) -> None:
        self.near_copy = settings.selection.near_copy

    def corpus_keys(self) -> np.ndarray:
        """Of train, dev and test."""
        corpus = shards.list_shards(self.result(Gold)) + shards.list_shards(self.result(Test))
        return np.fromiter((text_key(row["tokens"]) for row in shards.rows_of(corpus, ["tokens"])), np.int64)

    def held_out(self) -> NearCopies:
        """Of dev and test."""
        files = shards.list_shards(self.result(Gold), "dev") + shards.list_shards(self.result(Test))
        return NearCopies(
            (row["tokens"] for row in shards.rows_of(files * bool(self.near_copy), ["tokens"])), self.near_copy
        )


class Candidates(Guarded):
    """Every strategy's rows, each with the reason why it is no silver, or none."""

    place = ""

    def configure(self, settings: Settings) -> None:
        super().configure(settings)
        self.selection = settings.selection

    def __call__(self) -> int:
        return sum(spread(partial(_write_judged, self.folder), self._verdicts()))

    def judged(self) -> Iterator[pa.Table]:
        return (_with_reasons(verdict) for bundle in self._verdicts() for verdict in bundle)

    def _verdicts(self) -> Iterator[list[_Verdict]]:
        self.guarded = self.held_out()
        bundles = [
            (strategy, name, bundle)
            for strategy, (name, step) in enumerate(self.taken.items())
            for bundle in shards.bundles(shards.list_shards(step.folder_in(self.space.root)))
        ]
        # Each strategy has a bundle, which alone is no reason for tasks.
        numbers = list((spread if len(bundles) > len(self.taken) else map)(self._numbers, bundles))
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
        by_value, (strategy, name, files), found = self.selection.by == "value", bundle, []
        for shard in files:
            table = shards.read_columns(shard, [*_NUMBERS, "reason", "tokens", *(["entities", "sources"] * by_value)])
            table = table.filter(table["reason"].is_null())
            rows = table.drop_columns(["pll", "group"]).to_pylist()
            columns = {column: table[column] for column in _NUMBERS} | {"score": table["pll"]}
            columns["key"] = pa.array([text_key(row["tokens"]) for row in rows], pa.int64())
            columns["near"] = pa.array([bool(self.guarded.copied(row["tokens"])) for row in rows], pa.bool_())
            columns["answered"] = pa.array([name == STRATEGY] * len(table), pa.bool_())
            if by_value:  # which sees to depth and rarity itself
                columns["score"] = pa.array([value_of(row, self.profile) for row in rows], pa.float64())
                columns["group"] = pa.array([strategy] * len(table), pa.int64())
            found.append(pa.table(columns))
        return found

    def _decide(self, live: dict[str, np.ndarray]) -> np.ndarray:
        options, outcomes = self.selection, np.full(len(live["key"]), _KEPT, dtype=np.int8)
        answered = live["answered"].astype(bool)
        uncertain = (live["doubt"] > options.max_doubt) & ~answered  # no doubt is NaN
        standing = np.where(answered, np.inf, np.where(uncertain, -np.inf, live["score"]))
        outcomes[duplicates(live["key"], standing)] = _DUPLICATE
        if self.earlier(Answered):
            keys = [text_key(row["tokens"]) for row in shards.read_rows(self.result(Answered), columns=["tokens"])]
            outcomes[may_contradict(live["key"], answered, np.array(keys, np.int64))] = _DUPLICATE
        outcomes[live["near"]] = _NEAR_COPY
        outcomes[np.isin(live["key"], self.corpus_keys())] = _COPY
        outcomes[uncertain] = _UNCERTAIN
        if options.by == "value" and options.fluency_cut:
            left = np.flatnonzero((outcomes == _KEPT) & ~answered & ~np.isnan(live["pll"]))
            outcomes[left[least_fluent(live["pll"][left], live["group"][left], options.fluency_cut)]] = _LOW_FLUENCY
        left, certain = (np.flatnonzero((outcomes == _KEPT) & which) for which in (~answered, answered))
        cut = _LOW_VALUE if options.by == "value" else _LOW_FLUENCY
        if 0 < options.count <= len(certain):  # the answered sentences alone fill the count
            outcomes[left] = outcomes[certain[~keep_best(live["score"][certain], options.count / len(certain))]] = cut
            return outcomes
        scores, groups, entities, nested = (live[name][left] for name in ("score", "group", "entity_count", "nested"))
        rate = (options.count - len(certain)) / max(len(left), 1) if options.count else options.keep_rate
        share = self.profile.nested / self.profile.types.total()
        best = (
            keep_balanced(scores, groups, entities, nested, rate, share) if options.balance else keep_best(scores, rate)
        )
        outcomes[left[~best]] = cut
        return outcomes


class Silver(Barrier):
    place = ""

    def __call__(self) -> int:
        return sum(spread(self._write, shards.bundles(self.shards())))

    def _write(self, bundle: list[Location]) -> int:
        return sum(_written(kept(shards.read_table(shard)), self.folder / shard.name) for shard in bundle)


def kept(table: pa.Table) -> pa.Table:
    return table.filter(table["reason"].is_null()).select(shards.SILVER.names)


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
