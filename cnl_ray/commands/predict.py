"""Labels new text with one of a run's recognisers, or with the one that `train` wrote."""

import itertools
import logging
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeAlias

from cnl_ray.core.errors import InputError
from cnl_ray.core.installation import naming_the_extra
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.core.voting import Ballot
from cnl_ray.files import Location
from cnl_ray.inference.labeller import Labeller
from cnl_ray.run.damage import remedied
from cnl_ray.run.folder import RunFolder, looks_like_a_run
from cnl_ray.run.graphs import GRAPH_SETTINGS, QUANTISED, files_for
from cnl_ray.run.models import JOB_MODELS, Model
from cnl_ray.run.profile import PROFILE_FILE, load_splitter

log = logging.getLogger(__name__)

Predictor: TypeAlias = Callable[[Sequence[Sentence]], list[Sentence]]
_WEIGHTS = "a model that `cnl-ray train` did not write"
_CHUNK = 512
_LARGE = 20 * _CHUNK  # sentences; fewer are through before workers have paid for their start


def predict(
    model: str, sentences: Iterable[Sentence], arm: str | None, probabilities: bool, as_command: bool = False
) -> Iterator[Sentence]:
    """In this process. With `as_command`, a large input for torch goes through Ray, in the same chunks."""
    chosen, sentences = choose(Location.parse(model), arm), iter(sentences)
    first = list(itertools.islice(sentences, _LARGE * (as_command and not chosen.graph)))
    sentences = itertools.chain(first, sentences)
    found = _on_ray(chosen, sentences) if len(first) == _LARGE else _chunked(_loaded(chosen, as_command), sentences)
    return found if probabilities else (replace(sentence, probabilities=None) for sentence in found)


def load(model: str, arm: str | None) -> Labeller:
    return Labeller(partial(_chunked, _loaded(choose(Location.parse(model), arm), is_ours=False)), splitter_of(model))


def splitter_of(model: str) -> Splitter | None:
    """By the corpus that the model learnt from, whose profile lies in a run and beside a model."""
    place = Location.parse(model)
    folders = (place / "gold", place, *([place.parent] if place.name == "tagger" else []))
    found = (folder for folder in folders if folder.is_folder() and (folder / PROFILE_FILE).exists())
    with remedied(_way_back(place)):
        return next(map(load_splitter, found), None)


def _chunked(predictor: Predictor, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    return itertools.chain.from_iterable(map(predictor, _chunks(sentences)))


def _loaded(model: Model, is_ours: bool) -> Predictor:
    """Only in a process that is ours are torch's switches set."""
    with tempfile.TemporaryDirectory() as copies:
        if graph := model.graph:
            from cnl_ray.inference.graph import Graph

            for name in () if graph.is_local else files_for(graph.name):
                (graph.parent / name).copy_to(Location.parse(copies) / name)
            return Graph(Path(graph.path) if graph.is_local else Path(copies, graph.name)).predict

        with naming_the_extra(_WEIGHTS):
            from cnl_ray.models.loading import best_device, prepared
            from cnl_ray.models.recognisers.committee import load_predictor

        return load_predictor(
            model.copied_to(copies), model.ballot, prepared(best_device()) if is_ours else best_device()
        )


def _on_ray(model: Model, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    from cnl_ray.engine.connection import connected
    from cnl_ray.engine.serving import through_model

    with connected() as may_grow:
        label = partial(_label, model, os.urandom(6).hex())
        for chunk in through_model(label, _chunks(sentences), model.folders, may_grow):
            yield from chunk


@lru_cache(maxsize=1)
def _held(_token: str) -> list[Predictor]:
    """A worker keeps the model from one chunk to the next."""
    return []


def _label(model: Model, token: str, chunk: list[Sentence]) -> list[Sentence]:
    if not (held := _held(token)):
        held.append(_loaded(model, is_ours=True))
    return list(held[0](chunk))


def _chunks(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    rest = iter(sentences)
    return iter(lambda: list(itertools.islice(rest, _CHUNK)), [])


def choose(place: Location, arm: str | None) -> Model:
    with remedied(_way_back(place)):
        if not (model := Model.at(place)):
            model = _of_run(RunFolder(place), arm)
        elif model.ballot and arm == "tagger":
            model = Model(model.members[:1], Ballot())
        elif arm and not (model.ballot and arm == "vote"):
            log.warning(f"{place}: is one model, so --arm {arm} goes unused. Name the run to choose among its models.")
    with remedied(_way_back(model.folders[0] if model.folders else place)):
        model.require_whole()
    return model


def _way_back(place: Location) -> str:
    if place.is_folder() and ((place / GRAPH_SETTINGS).exists() or (place / QUANTISED).exists()):
        return "Copy the folder again, or write it anew with `cnl-ray train`."
    root = place
    while root.name and not looks_like_a_run(root):
        root = root.parent
    if not root.name:
        return "Copy the folder from its run again."
    run = RunFolder(root)
    is_arm = place.path.startswith(f"{run.evaluations.path}/")
    return f"Delete {place.parent}, and run `cnl-ray evaluate` again." if is_arm else f"This repairs it: {run.command}"


def _of_run(run: RunFolder, arm: str | None) -> Model:
    with naming_the_extra(_WEIGHTS):
        from cnl_ray.outputs.recogniser import job_models

    if run.is_run:
        run.require_complete()
    own = job_models(run, run.recorded().settings) if run.is_run else {}
    arms = run.manifest("evaluation").get("result", {}).get("arms", {})
    folders = {name: run.root / scores["model"] for name, scores in arms.items() if name not in JOB_MODELS}
    result, has_same_gold = run.evaluation(), run.evaluation_of_gold()
    models = {name: Model([at]) for name, at in folders.items() if result or (has_same_gold and name != "silver")} | own
    if arm in folders.keys() - models.keys():
        raise InputError(
            f"{run.root}: its data changed after the arm {arm!r} was trained. `cnl-ray evaluate` trains it anew; "
            f"to label with the old one, name its folder, {folders[arm]}."
        )
    if not models:
        raise InputError(f"{run.root}: holds no trained model. A finished `cnl-ray augment` or `evaluate` leaves one.")
    if arm is None:
        preferred = (result["best"] if result else "", *reversed(own), "silver", "gold")
        arm = next(name for name in preferred if name in models)
        log.info(f"Using the model {arm!r}, of {', '.join(models)}. --arm chooses another.")
    if arm not in models:
        raise InputError(f"unknown arm {arm!r}. Choose from {', '.join(models)}.")
    return models[arm]
