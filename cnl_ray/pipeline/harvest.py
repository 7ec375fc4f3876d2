"""Two barriers over labelled text: its best sentences become sources, and mentions are gathered for replacement."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator

from cnl_ray.core import cnlc
from cnl_ray.core.mentions import MentionPool, cut_out
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.files import Location
from cnl_ray.pipeline import chains, gold
from cnl_ray.pipeline.job import Job
from cnl_ray.pipeline.selecting import corpus_keys, value_of
from cnl_ray.store import shards
from cnl_ray.store.profile import Profile
from cnl_ray.store.shards import Row

_MOST_MENTIONS = 20_000  # of a type, from each of the corpus and the user's names
_MENTIONS, _NAMES = "mentions", "names"


def source_shards(job: Job) -> list[Location]:
    harvested = shards.list_shards(job.folder("harvest")) if "harvest" in chains.step_names(job.settings) else []
    return shards.list_shards(job.folder("gold"), "train") + harvested


def write_harvest(job: Job) -> int:
    """Holds the best rows so far, never all."""
    profile, known = Profile.load(job.folder("gold")), set(corpus_keys(job).tolist())
    best: list[tuple[float, int, Row]] = []
    for step in chains.labelled_steps(job.settings):
        for row in shards.read_rows(job.folder(step)):
            if row["reason"] or row["key"] in known or row["doubt"] > job.settings.selection.max_doubt:
                continue
            if profile.labels.keys() >= set(cnlc.encode(Sentence.from_row(row))):  # the generator has no other tags
                known.add(row["key"])
                heapq.heappush(best, (value_of(row, profile), row["key"], row))
            if len(best) > job.settings.harvest.sentences:
                known.remove(heapq.heappop(best)[1])
    ordered = (row for _, _, row in sorted(best, key=lambda item: item[1]))
    rows = (row | {"number": number} for number, row in enumerate(ordered, profile.sources))
    size = gold.shard_size(max(len(best), 1), job.settings.data)
    return shards.write_split(rows, shards.GOLD, job.folder("harvest"), chains.HARVEST_SPLIT, size)


def write_mentions(job: Job, names: Iterable[Sentence]) -> int:
    rows = (row for shard in source_shards(job) for row in shards.read_table(shard).to_pylist())
    sources = (Sentence.from_row(row) for row in rows if not row["left_out"])
    count = 0
    for kind, sentences in ((_MENTIONS, sources), (_NAMES, names)):
        mentions = [mention.to_row() for mention in _sample_mentions(sentences)]
        shards.write_rows(mentions, shards.SENTENCES, job.folder("mentions") / f"{kind}.parquet")
        count += len(mentions)
    return count


def load_mentions(job: Job) -> MentionPool:
    folder = job.folder("mentions")
    return MentionPool(*(map(Sentence.from_row, shards.read_rows(folder, kind)) for kind in (_MENTIONS, _NAMES)))


def _sample_mentions(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """The distinct outermost mentions; of a type with too many, those whose hashes are lowest."""
    by_type: defaultdict[str, dict[int, Sentence]] = defaultdict(dict)
    for sentence in sentences:
        for entity in sentence.outermost():
            mention, found = cut_out(sentence, entity), by_type[entity.type]
            found[seed_for(mention.tokens, mention.entities)] = mention
            if len(found) > 2 * _MOST_MENTIONS:
                by_type[entity.type] = dict(sorted(found.items())[:_MOST_MENTIONS])
    for _, found in sorted(by_type.items()):
        yield from (found[key] for key in sorted(found)[:_MOST_MENTIONS])
