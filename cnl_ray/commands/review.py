"""Gets answers to a run's questions: on a page, through a file, or from the user's language model."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from cnl_ray.answering.desk import Desk
from cnl_ray.answering.precedents import Precedents
from cnl_ray.config import Settings, Values
from cnl_ray.core.answers import Answer
from cnl_ray.core.errors import InputError
from cnl_ray.core.sentence import Sentence
from cnl_ray.files import Json, Location
from cnl_ray.formats import spaced
from cnl_ray.formats.containers.staging import staged
from cnl_ray.run import shards
from cnl_ray.run.answers import FOLDER, Sitting, as_lines
from cnl_ray.run.folder import RunFolder
from cnl_ray.run.profile import Profile

if TYPE_CHECKING:
    from cnl_ray.answering.by_model import Answerer, Trial

log = logging.getLogger(__name__)

TRIAL_SPANS = 200
_OWN_KEYS = (
    "writer.url",
    "writer.model",
    "writer.extra",
    "writer.temperature",
    "resources.requests",
    "resources.request_seconds",
)
Questions = Callable[[], Sequence[Answer]]  # choosing them takes a while, so it waits until all else is checked


def as_record(question: Answer) -> Json:
    """`guess` lets `--answers` tell lines that nobody has read."""
    tokens, start, end, guess, _ = question
    words = "".join(spaced(Sentence(tokens[start:end])))
    return {"words": words, "type": guess, "guess": guess, "start": start, "end": end, "tokens": list(tokens)}


def write_questions(run: RunFolder, questions: Questions, out: str, overwrite: bool) -> int:
    if _real(Location.parse(out).parent) == _real(run.root / FOLDER):
        raise InputError(f"--out {out}: every file there counts as answers. Choose another folder.")
    with staged(out, overwrite, None) as file:
        file.write_bytes(as_lines(map(as_record, asked := questions())))
    return len(asked)


def desk_for(run: RunFolder, questions: Sequence[Answer]) -> Desk:
    with run.repairable():
        return Desk(questions, Profile.load(run.gold).types, _precedents(run), Sitting(run.root, "page"), run.command)


def answerer_for(run: RunFolder, descriptions_path: str, given: Values) -> Answerer:
    """Sends no text yet."""
    from cnl_ray.answering.by_model import Answerer
    from cnl_ray.answering.descriptions import read_descriptions
    from cnl_ray.models.generators.endpoint import Endpoint
    from cnl_ray.steps.ask import awaited

    settings = _with_endpoint(run, given)
    with run.repairable():
        types, gold = [name for name, _ in Profile.load(run.gold).types.most_common()], _precedents(run)
    descriptions = read_descriptions(descriptions_path, types)
    if not shards.list_shards(run.gold, "dev"):
        raise InputError(f"{run.root}: has no dev set to try the model on. Run: {run.command} --dev FILE")
    writer = settings.writer if "writer.temperature" in given else settings.writer.model_copy(update={"temperature": 0})
    endpoint = Endpoint(writer, settings.resources, run.root / FOLDER)
    awaited(endpoint.check())
    return Answerer(endpoint, descriptions, gold)


def answer_by_model(
    run: RunFolder, answerer: Answerer, questions: Sequence[Answer], dev: Sequence[tuple[Answer, str | None]]
) -> tuple[Trial, list[Answer]]:
    """The trial on dev, and the answers that are now stored: none unless the model has won it."""
    from cnl_ray.answering.by_model import Trial

    if not dev:
        raise InputError(f"{run.root}: the vote doubts no span of dev, so no model can be tried. Give a larger dev.")
    trial = Trial.of(dev, answerer.answers([question for question, _ in dev], "Trying the model on dev"))
    answers = list(filter(None, answerer.answers(questions, "Asking the model"))) if trial.is_won else []
    if answers:
        Sitting(run.root, "model").add(answers)
    for cause, times in answerer.unanswered.items():
        log.warning(f"{run.root}: {times:,} of the model's requests gave no answer: {cause}.")
    return trial, answers


def _with_endpoint(run: RunFolder, given: Values) -> Settings:
    if foreign := [key for key in given if key not in _OWN_KEYS]:
        raise InputError(f"--set {foreign[0]}: review takes only {', '.join(_OWN_KEYS)}.")
    stored = run.recorded().settings
    if not (stored.writer.url or {"writer.url", "writer.model"} <= given.keys()):
        raise InputError(f"{run.root}: names no served model. Add --set writer.url=ADDRESS --set writer.model=NAME.")
    return stored.changed(given)


def _precedents(run: RunFolder) -> Precedents:
    """Of train alone, since dev's labels must not steer the answers."""
    return Precedents(map(Sentence.from_row, shards.read_rows(run.gold, "train")))


def _real(folder: Location) -> str:
    return os.path.realpath(folder.path) if folder.is_local else folder.path
