"""The last barrier: which candidates become silver. It holds a few numbers a candidate, never the rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cnl_ray.core.selection import duplicates, keep_balanced, keep_best
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.value import value
from cnl_ray.files import Location
from cnl_ray.pipeline import chains
from cnl_ray.pipeline.job import Job
from cnl_ray.store import shards
from cnl_ray.store.profile import Profile
from cnl_ray.store.shards import Row

_REASONS = pa.array([None, "uncertain_labels", "copy_of_corpus", "duplicate", "low_fluency", "low_value"])
_KEPT, _UNCERTAIN, _COPY, _DUPLICATE, _LOW_FLUENCY, _LOW_VALUE = range(6)
_NUMBERS = ["key", "pll", "doubt", "group", "entity_count", "nested"]


def finished_shards(job: Job) -> dict[str, Location]:
    """The last shards of every chain, by the names that they get as candidates and silver."""
    return {
        shard.name.replace("train", name, 1): shard
        for name, steps in chains.silver_chains(job.settings).items()
        for shard in shards.list_shards(job.folder(steps[-1]))
    }


def judged_shards(job: Job) -> Iterator[tuple[str, pa.Table]]:
    """Each shard of candidates with every reason filled in; null marks silver."""
    finished, profile = finished_shards(job), Profile.load(job.folder("gold"))
    live = pa.concat_tables(_numbers(job, profile, name, shard) for name, shard in finished.items())
    outcomes = _decide(job, profile, *(live[name].to_numpy() for name in _NUMBERS))
    for name, shard in finished.items():
        table = shards.read_columns(shard, shards.CANDIDATES.names)
        reasons = table["reason"].combine_chunks()
        own, outcomes = np.split(outcomes, [reasons.null_count])
        reasons = pc.replace_with_mask(reasons, reasons.is_null(), _REASONS.take(own))
        yield name, table.set_column(table.column_names.index("reason"), "reason", reasons).sort_by("id")


def kept(table: pa.Table) -> pa.Table:
    return table.filter(table["reason"].is_null()).select(shards.SILVER.names)


def write_selection(job: Job, steps: Sequence[str]) -> dict[str, int]:
    """Writes `candidates`, `silver` or both, and returns their numbers of rows."""
    counts = dict.fromkeys(steps, 0)
    for name, table in judged_shards(job):
        for step in steps:
            rows = kept(table) if step == "silver" else table
            if not (job.folder(step) / name).exists():
                shards.write_table(rows, job.folder(step) / name)
            counts[step] += len(rows)
    return counts


def corpus_keys(job: Job) -> np.ndarray:
    """Of train, dev and test."""
    corpus = shards.list_shards(job.folder("gold")) + shards.list_shards(job.folder("test"))
    return np.concatenate([shards.read_table(shard, ["key"])["key"].to_numpy() for shard in corpus])


def value_of(row: Row, profile: Profile) -> float:
    sources = [source["tokens"] for source in row["sources"] or ()]
    return value(Sentence.from_row(row), sources, row["doubt"] or 0.0, profile.types, profile.words)


def _numbers(job: Job, profile: Profile, name: str, shard: Location) -> pa.Table:
    """Of the rows that are still in the running. Under selection by value, that takes the place of `pll`."""
    by_value = job.settings.selection.by == "value"
    table = shards.read_columns(shard, [*_NUMBERS, "reason", *(["tokens", "entities", "sources"] * by_value)])
    table = table.filter(table["reason"].is_null())
    columns = {column: table[column] for column in _NUMBERS}
    if by_value:
        columns["pll"] = pa.array([value_of(row, profile) for row in table.to_pylist()], pa.float64())
        # A group for each chain, since value itself sees to depth and rarity.
        chain = list(chains.chains(job.settings)).index(name.partition("-")[0])
        columns["group"] = pa.array([chain] * len(table), pa.int64())
    return pa.table(columns)


def _decide(
    job: Job,
    profile: Profile,
    keys: np.ndarray,
    scores: np.ndarray,
    doubts: np.ndarray,
    groups: np.ndarray,
    entities: np.ndarray,
    nested: np.ndarray,
) -> np.ndarray:
    options, outcomes = job.settings.selection, np.full(len(keys), _KEPT, dtype=np.int8)
    uncertain = doubts > options.max_doubt  # no doubt is NaN
    outcomes[duplicates(keys, np.where(uncertain, -np.inf, scores))] = _DUPLICATE
    outcomes[np.isin(keys, corpus_keys(job))] = _COPY
    outcomes[uncertain] = _UNCERTAIN
    left = np.flatnonzero(outcomes == _KEPT)
    rate = options.count / max(len(left), 1) if options.count else options.keep_rate
    if options.balance:
        share = profile.nested / profile.types.total()
        best = keep_balanced(scores[left], groups[left], entities[left], nested[left], rate, share)
    else:
        best = keep_best(scores[left], rate)
    outcomes[left[~best]] = _LOW_VALUE if options.by == "value" else _LOW_FLUENCY
    return outcomes
