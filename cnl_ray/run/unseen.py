"""The sentences that a person may be asked about."""

from collections.abc import Iterable, Iterator

from cnl_ray.core.filters import text_key
from cnl_ray.core.near_copies import NearCopies
from cnl_ray.run import shards
from cnl_ray.run.folder import RunFolder
from cnl_ray.run.shards import Row


def unseen(run: RunFolder, rows: Iterable[Row]) -> Iterator[Row]:
    """Each text once, and none that train, dev or test has."""
    corpus = shards.list_shards(run.gold) + run.test_shards()
    seen = {text_key(row["tokens"]) for row in shards.rows_of(corpus, ["tokens"])}
    held_out = NearCopies(row["tokens"] for row in shards.rows_of(run.held_out_shards(), ["tokens"]))
    for row in rows:
        if (key := text_key(row["tokens"])) not in seen:
            seen.add(key)
            if not held_out.copied(row["tokens"]):
                yield row
