"""The spans of a run whose answers would teach most."""

import tempfile
from collections.abc import Iterable, Iterator

from cnl_ray.core.answers import Answer
from cnl_ray.core.eligibility import MOST_DEV_SENTENCES
from cnl_ray.core.errors import InputError
from cnl_ray.core.questions import least_certain, most_telling
from cnl_ray.core.seeding import rng_for, sample_stream
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import Span
from cnl_ray.engine.step import find
from cnl_ray.outputs.recogniser import job_models
from cnl_ray.recipe import recipe
from cnl_ray.run import shards
from cnl_ray.run.answers import skipped, stored_answers
from cnl_ray.run.folder import RunFolder
from cnl_ray.run.profile import Profile
from cnl_ray.run.shards import Row
from cnl_ray.run.unseen import unseen
from cnl_ray.steps.label import LabelText, LabelWritten

_MOST_READ = 2000  # sentences, where the job has not noted its doubts


def questions(run: RunFolder, count: int) -> list[Answer]:
    """In the user's text, or else in the generated sentences. A model's answer leaves its span open to a person."""
    with run.repairable():
        answered = {each.span for each in stored_answers(run.root, Profile.load(run.gold).types) if not each.by_model}
        return most_telling(_doubts(run, unseen(run, _sentences(run))), count, answered | skipped(run.root))


def dev_questions(run: RunFolder, count: int) -> list[tuple[Answer, str | None]]:
    """Each with its true type."""
    with run.repairable():
        rows = (row for row in shards.read_rows(run.gold, "dev") if not row["incomplete"])
        dev = sample_stream(rows, MOST_DEV_SENTENCES, rng_for("dev"))
        asked = most_telling(_doubts(run, dev), count)
    truth = {tuple(row["tokens"]): Sentence.from_row(row).types_by_span() for row in dev}
    return [(each, truth[each.tokens].get((each.start, each.end), [None])[0]) for each in asked]


def _sentences(run: RunFolder) -> Iterator[Row]:
    latest_first = recipe(run.recorded().settings)[::-1]
    if labelled := find(latest_first, LabelText) or find(latest_first, LabelWritten):
        files = shards.list_shards(labelled.folder_in(run.root))
        rows = (row for file in files for row in shards.read_columns(file, ["tokens", "doubt", "doubts"]).to_pylist())
        if files:
            return (row for row in rows if row["doubt"] is not None)
    candidates = shards.read_rows(run.candidates, columns=["tokens", "reason"])
    return (row for row in candidates if row["reason"] in (None, "tagger_disagrees", "uncertain_labels", "low_value"))


def _doubts(run: RunFolder, rows: Iterable[Row]) -> Iterator[tuple[tuple[str, ...], list[Span]]]:
    unread: list[tuple[str, ...]] = []
    for row in rows:
        if row.get("doubts") is not None:
            yield tuple(row["tokens"]), [Span(**own | {"types": tuple(own["types"])}) for own in row["doubts"]]
        elif len(unread) < _MOST_READ:
            unread.append(tuple(row["tokens"]))
    if unread:
        yield from zip(unread, map(least_certain, _read(run, unread)), strict=True)


def _read(run: RunFolder, sentences: list[tuple[str, ...]]) -> list[list[Span]]:
    from cnl_ray.models.loading import best_device
    from cnl_ray.models.recognisers.committee import Committee

    if not (models := job_models(run, run.recorded().settings)):
        raise InputError(f"{run.root}: has no recogniser that could doubt. Run: {run.command} --unlabelled FILE")
    *_, model = models.values()
    model.require_whole()
    with tempfile.TemporaryDirectory() as copies:
        first, *others = model.copied_to(copies)
        committee = Committee(first, others, best_device(), model.ballot)
    return committee.read(sentences)
