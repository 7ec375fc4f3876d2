"""The settings that the user left open, chosen from the corpus and the cluster."""

import logging
import math
from importlib.util import find_spec

from cnl_ray import formats
from cnl_ray.config import Settings, Values, preset_values, resolve
from cnl_ray.core.errors import InputError
from cnl_ray.core.language import is_english
from cnl_ray.engine import cluster
from cnl_ray.files import Json, Location
from cnl_ray.inputs import Inputs
from cnl_ray.preflight import example, languages
from cnl_ray.preflight.destination import input_paths
from cnl_ray.preflight.request import Request
from cnl_ray.recipe import recipe

log = logging.getLogger(__name__)
_SAMPLES_FOR_ENDPOINT = 6
_CANDIDATES_A_SENTENCE = 2.5  # to make for each that the user asks for
_SAMPLES_FOR_NAMES = 2
_HARVEST_FOR_TEXT = 1000


def provisional(request: Request) -> Settings:
    """Enough to read the input by, before the cluster and the corpus have had their say."""
    settings = resolve({"preset": "cpu"} | request.values)
    is_the_presets = settings.writer.model == preset_values(settings.preset)["writer.model"]
    if settings.writer.url and is_the_presets and "writer.model" not in request.chosen:
        raise InputError("writer.url needs writer.model: the name by which that server knows its model.")
    for name in settings.export:
        formats.check_writable(name)
    if not find_spec("faiss"):
        raise InputError('FAISS is missing. Install cnl-ray with its extra: pip install ".[cpu]" or ".[gpu]".')
    return settings


def preset_of(request: Request) -> str:
    """A run keeps its own, so that other hardware does not make it start over."""
    if preset := request.values.get("preset"):
        return str(preset)
    gpus = sum(node.gpus for node in cluster.nodes()) if request.values.get("resources.gpus") != 0 else 0
    log.info(f"Preset: {'gpu' if gpus else 'cpu'}, since the cluster has {gpus:g} GPUs. --preset chooses another.")
    return "gpu" if gpus else "cpu"


def over_the_preset(values: Values) -> Settings:
    preset, language = values["preset"], str(values["language"])
    lighter = example.LIGHTER if preset == "quick" and example.is_example(str(values["data.train"])) else {}
    return resolve({**preset_values(preset, language == "auto" or is_english(language)), **lighter, **values})


def settle(values: Values, inputs: Inputs) -> Settings:
    """`values` stand, and the job may choose the others."""
    settings = over_the_preset(values)
    if settings.writer.url and "writer.samples" not in values and not settings.writer.samples:
        settings = settings.changed({"writer.samples": _SAMPLES_FOR_ENDPOINT})
    if settings.writer.url and not settings.writer.samples:
        log.warning("writer.url goes unused, since writer.samples is 0. Set it, as in --set writer.samples=6.")
    if not settings.harvest.as_silver and "harvest.sentences" not in values and not settings.harvest.sentences:
        log.info(f"The text is to give sources, so harvest.sentences is set to {_HARVEST_FOR_TEXT}.")
        settings = settings.changed({"harvest.sentences": _HARVEST_FOR_TEXT})
    settings = _with_enough_samples(languages.suited(settings, values), inputs)
    if not recipe(settings):
        raise InputError("every strategy has 0 samples: nothing to do. Set generation.plain or writer.samples.")
    paths: Json = {key: _absolute(path) for key, path in input_paths(settings).items()}
    return languages.announced(settings).changed(paths | {"data.related": list(map(_absolute, settings.data.related))})


def _absolute(path: str) -> str:
    return path if "://" in path else str(Location.parse(path))


def expected_candidates(settings: Settings, inputs: Inputs) -> int:
    """At least: rare types and harvested sources bring more."""
    return inputs.profile.sources * settings.samples + inputs.text_sentences * settings.harvest.as_silver


def _with_enough_samples(settings: Settings, inputs: Inputs) -> Settings:
    if settings.data.names and not settings.mentions.samples + settings.generation.new_mentions:
        log.info(f"No strategy would use the names, so mentions.samples is set to {_SAMPLES_FOR_NAMES}.")
        settings = settings.changed({"mentions.samples": _SAMPLES_FOR_NAMES})
    lacking = _CANDIDATES_A_SENTENCE * settings.selection.count - expected_candidates(settings, inputs)
    if lacking <= 0 or not settings.samples:
        return settings
    before = settings.selection.oversample
    times = before + math.ceil(lacking * before / (inputs.profile.sources * settings.samples))
    log.info(f"Taking {times} times the samples, for {settings.selection.count} sentences.")
    return settings.changed({"selection.oversample": times})
