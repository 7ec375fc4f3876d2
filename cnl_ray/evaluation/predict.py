"""Labels new text with one of a run's recognisers."""

import itertools
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from cnl_ray.config import read_config, resolve
from cnl_ray.core.errors import InputError
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.core.voting import Ballot
from cnl_ray.files import Location
from cnl_ray.store.models import Model
from cnl_ray.store.profile import PROFILE_FILE, Profile
from cnl_ray.store.run import RunFolder

log = logging.getLogger(__name__)

_CHUNK = 512
_LARGE = 20 * _CHUNK  # sentences; fewer are through before workers have paid for their start


def predict(
    model: str, sentences: Iterable[Sentence], arm: str | None, probabilities: bool, at_scale: bool = False
) -> Iterator[Sentence]:
    """In this process, without Ray. With `at_scale`, a large input goes through Ray, in the same chunks."""
    chosen, sentences = choose(Location.parse(model), arm), iter(sentences)
    first = list(itertools.islice(sentences, _LARGE * at_scale))
    found = (_on_ray if len(first) == _LARGE else _here)(chosen, itertools.chain(first, sentences))
    return found if probabilities else (replace(sentence, probabilities=None) for sentence in found)


def splitter_of(model: str) -> Splitter | None:
    """By the corpus that the model learnt from, whose profile lies in a run and beside a model."""
    place = Location.parse(model)
    folders = (place / "gold", place, *([place.parent] if place.name == "tagger" else []))
    found = (folder for folder in folders if folder.is_folder() and (folder / PROFILE_FILE).exists())
    return next((Splitter.learn(Profile.load(folder).words) for folder in found), None)


def load(model: Model, fetch: Any) -> Any:
    from cnl_ray.models.loading import best_device
    from cnl_ray.models.taggers.committee import Committee
    from cnl_ray.models.taggers.stored import load_folder

    first, *voters = model.local(fetch)
    device = best_device()
    loaded = Committee(first, voters, device, model.ballot) if model.ballot else load_folder(first, device)
    return lambda sentences: loaded.predict(sentences, device)


def _here(model: Model, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    return itertools.chain.from_iterable(map(_loaded(model), _chunks(sentences)))


def _loaded(model: Model) -> Any:
    with tempfile.TemporaryDirectory() as copies:

        def fetch(folder: Location) -> str:
            if not folder.is_local:
                folder.copy_to(folder := Location.parse(tempfile.mkdtemp(dir=copies)))
            return folder.path

        return load(model, fetch)


def _on_ray(model: Model, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    from cnl_ray.engine.connection import connected
    from cnl_ray.engine.serving import through_model

    with connected() as may_grow:
        label = partial(_label, model, os.urandom(6).hex())
        for chunk in through_model(label, _chunks(sentences), model.folders, may_grow):
            yield from chunk


@lru_cache(maxsize=1)
def _held(_token: str) -> list[Any]:
    """A worker keeps the model from one chunk to the next."""
    return []


def _label(model: Model, token: str, chunk: list[Sentence]) -> list[Sentence]:
    if not (held := _held(token)):
        held.append(_loaded(model))
    return list(held[0](chunk))


def _chunks(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    rest = iter(sentences)
    return iter(lambda: list(itertools.islice(rest, _CHUNK)), [])


def choose(place: Location, arm: str | None) -> Model:
    if not (model := Model.at(place)):
        model = _of_run(RunFolder(place), arm)
    elif model.ballot and arm == "tagger":
        model = Model(model.members[:1], Ballot())
    elif arm and not (model.ballot and arm == "vote"):
        log.warning(f"{place}: is one model, so --arm {arm} goes unused. Name the run to choose among its models.")
    for folder in model.folders:
        if not (folder / "config.json").exists():
            raise InputError(f"{folder}: the model is gone. Delete {folder.parent}, and run its command again.")
    return model


def _of_run(run: RunFolder, arm: str | None) -> Model:
    from cnl_ray.job.recogniser import job_models

    own = job_models(run, resolve(read_config(run.config))) if run.is_complete else {}
    result = run.manifest("evaluation").get("result") or {"arms": {}}
    trained = {name: scores["model"] for name, scores in result["arms"].items() if name not in ("tagger", "vote")}
    models = {name: Model([run.root / folder]) for name, folder in trained.items()} | own
    if not models and run.is_run and not run.is_complete:
        raise InputError(f"{run.root}: the run is not finished. Finish it with: {run.command}")
    if not models:
        raise InputError(f"{run.root}: holds no trained model. A finished `cnl-ray augment` or `evaluate` leaves one.")
    if arm is None:
        arm = (result.get("best") or ("gold" if result["verdict"] == "hurts" else "silver")) if trained else None
        arm = arm if run.evaluation() or not own else None  # the job has run again since, on other data
        arm = arm if arm in models else [*models][-1]
        log.info(f"Using the model {arm!r}, of {', '.join(models)}. --arm chooses another.")
    if arm not in models:
        raise InputError(f"unknown arm {arm!r}. Choose from {', '.join(models)}.")
    if arm in trained and not run.evaluation():
        log.warning(f"{run.root}: its data changed after this model was trained. `cnl-ray evaluate` trains new ones.")
    return models[arm]
