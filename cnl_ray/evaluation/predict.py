"""Labels new text with a model that `evaluate` saved. It runs in this process, without Ray."""

import itertools
import logging
import tempfile
from collections.abc import Iterable, Iterator

from cnl_ray.core.errors import InputError
from cnl_ray.core.sentence import Sentence
from cnl_ray.files import Location
from cnl_ray.models.loading import best_device
from cnl_ray.models.taggers.recogniser import Recogniser
from cnl_ray.models.taggers.span_head import SETTINGS_FILE
from cnl_ray.store.run import RunFolder

log = logging.getLogger(__name__)

_CHUNK = 1024


def predict(model: str, sentences: Iterable[Sentence], arm: str | None) -> Iterator[Sentence]:
    folder = _model_folder(Location.parse(model), arm)
    with tempfile.TemporaryDirectory() as copy:
        if not folder.is_local:
            folder.copy_to(Location.parse(copy))
        return _labelled(Recogniser.load(folder.path if folder.is_local else copy), iter(sentences))


def _labelled(recogniser: Recogniser, sentences: Iterator[Sentence]) -> Iterator[Sentence]:
    while chunk := list(itertools.islice(sentences, _CHUNK)):
        yield from recogniser.predict(chunk, best_device())


def _model_folder(place: Location, arm: str | None) -> Location:
    if place.is_folder() and (place / SETTINGS_FILE).exists():
        return place
    run = RunFolder(place)
    result = run.manifest("evaluation").get("result")
    if not result:
        raise InputError(f"{place}: holds no trained model. `cnl-ray evaluate` trains and saves one in a run.")
    if not run.evaluation():
        log.warning(f"{place}: its data changed after these models were trained. `cnl-ray evaluate` trains new ones.")
    if arm is None:
        arm = "gold" if result["verdict"] == "hurts" else "silver"
        log.info(f"Using the model of the {arm} arm (verdict: {result['verdict']}). --arm chooses another.")
    if arm not in result["arms"]:
        raise InputError(f"unknown arm {arm!r}. Choose from {', '.join(result['arms'])}.")
    folder = place / str(result["arms"][arm]["model"])
    if not (folder / SETTINGS_FILE).exists():
        raise InputError(f"{folder}: the model is gone. Delete {folder.parent} and run `cnl-ray evaluate` again.")
    return folder
