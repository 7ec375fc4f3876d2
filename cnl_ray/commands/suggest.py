"""The sentences of a run's unlabelled text that a person should label next."""

from collections.abc import Iterator
from dataclasses import replace

from cnl_ray.core.errors import InputError
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import spaces_in
from cnl_ray.core.suggestion import worth_labelling
from cnl_ray.engine.step import find
from cnl_ray.files import Location
from cnl_ray.recipe import recipe
from cnl_ray.run import shards
from cnl_ray.run.folder import RunFolder, finished_run
from cnl_ray.run.profile import Profile
from cnl_ray.run.unseen import unseen
from cnl_ray.steps.label import LabelText


def suggest(path: str, count: int) -> list[Sentence]:
    run = finished_run(path)
    if not (labelled := find(recipe(run.recorded().settings)[::-1], LabelText)):
        raise InputError(f"{path}: has no labelled text. Run: {run.command} --unlabelled FILE")
    if not shards.list_shards(folder := labelled.folder_in(run.root)):
        raise InputError(f"{folder}: is gone. Run: {run.command}")
    with run.repairable():
        return worth_labelling(_doubted(run, folder), count, Profile.load(run.gold).words)


def _doubted(run: RunFolder, labelled: Location) -> Iterator[tuple[Sentence, float]]:
    rows = shards.read_rows(labelled, columns=["source_id", "tokens", "entities", "doubt", "raw_text"])
    for row in unseen(run, (row for row in rows if row["doubt"] is not None)):
        spaces = spaces_in(row["raw_text"], row["tokens"]) if row["raw_text"] else None
        yield replace(Sentence.from_row(row), id=row["source_id"], spaces=spaces), row["doubt"]
