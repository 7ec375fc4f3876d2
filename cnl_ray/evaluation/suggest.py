"""The sentences of a run's unlabelled text that a person should label next."""

from collections.abc import Iterator
from dataclasses import replace

from cnl_ray.core.errors import InputError
from cnl_ray.core.filters import text_key
from cnl_ray.core.near_copies import NearCopies
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import spaces_in
from cnl_ray.core.suggestion import worth_labelling
from cnl_ray.store import shards
from cnl_ray.store.profile import Profile
from cnl_ray.store.run import RunFolder, finished_run


def suggest(path: str, count: int) -> list[Sentence]:
    run = finished_run(path)
    if "text-label" not in {step["name"] for step in run.report.read_json()["run"]["steps"]}:
        raise InputError(f"{path}: has no labelled text. Run: {run.command} --unlabelled FILE")
    if not shards.list_shards(run.labelled_text):
        raise InputError(f"{run.labelled_text}: is gone. Run: {run.command}")
    return worth_labelling(_doubted(run), count, Profile.load(run.gold).words)


def _doubted(run: RunFolder) -> Iterator[tuple[Sentence, float]]:
    """Each text once, and none that train, dev or test has."""
    corpus = shards.list_shards(run.gold) + shards.list_shards(run.test)
    seen = {row["key"] for row in shards.rows_of(corpus, ["key"])}
    held_out = NearCopies(row["tokens"] for row in shards.rows_of(run.held_out_shards(), ["tokens"]))
    for row in shards.read_rows(run.labelled_text, columns=["source_id", "tokens", "entities", "doubt", "raw_text"]):
        if row["doubt"] is not None and (key := text_key(row["tokens"])) not in seen:
            seen.add(key)
            if not held_out.copied(row["tokens"]):
                spaces = spaces_in(row["raw_text"], row["tokens"]) if row["raw_text"] else None
                yield replace(Sentence.from_row(row), id=row["source_id"], spaces=spaces), row["doubt"]
