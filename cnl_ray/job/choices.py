"""The settings that the user left open, chosen from the corpus, the cluster and the run so far."""

import logging
import math
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from cnl_ray import formats
from cnl_ray.config import ADDED, Settings, defaults_of, resolve
from cnl_ray.core.errors import InputError
from cnl_ray.core.language import is_english
from cnl_ray.engine import cluster
from cnl_ray.files import Location
from cnl_ray.inputs import Inputs
from cnl_ray.job import first_release, languages
from cnl_ray.job.destination import EXAMPLE, INPUTS, is_example
from cnl_ray.recipe import recipe
from cnl_ray.store.run import RunFolder

log = logging.getLogger(__name__)

_SAMPLES = (*languages.TEMPLATES, "writer.samples", "fill.samples", "mentions.samples")
_SAMPLES_FOR_ENDPOINT = 6
_CANDIDATES_A_SENTENCE = 2.5  # to make for each that the user asks for
_SAMPLES_FOR_NAMES = 2
_HARVEST_FOR_TEXT = 1000
_EXAMPLE_SAMPLES = {"generation.plain": 2, "generation.fused": 1}
_EXAMPLE_GENERATOR = {"generator.epochs": 2, "generator.learning_rate": 2e-4, "generator.frozen_layers": 0.5}


def with_input(given: Mapping[str, Any]) -> dict[str, Any]:
    """The user's settings, with the embedded example where they name no corpus."""
    given = dict(given)
    if "data.train" not in given:
        if flags := [f"--{name}" for name in ("dev", "test", "unlabelled", "names") if given.get(f"data.{name}")]:
            raise InputError(f"{flags[0]} needs --train. With no input at all, the embedded example runs.")
        log.info("No --train given: running the embedded example, a small model-labelled corpus.")
        example = {f"data.{split}": str(EXAMPLE / f"{split}.jsonl") for split in ("train", "dev", "test")}
        fewer_samples = _EXAMPLE_SAMPLES if given.get("preset", "quick") == "quick" else {}
        given = {"preset": "quick", "language": "en"} | fewer_samples | given | example
    provisional = resolve({"preset": "quick"} | given)
    if provisional.writer.url and "writer.model" not in given:
        raise InputError("writer.url needs writer.model: the name by which that server knows its model.")
    for name in provisional.export:
        formats.check_writable(name)
    if not find_spec("faiss"):
        raise InputError('FAISS is missing. Install cnl-ray with its extra: pip install ".[cpu]" or ".[gpu]".')
    return given


def preset_of(
    given: Mapping[str, Any], stored: Mapping[str, Any], run: RunFolder, language: str
) -> tuple[str, dict[str, Any]]:
    """The preset, and its values as the run was begun: neither other hardware nor an upgrade makes it start over."""
    preset = given.get("preset") or stored.get("preset")
    if not preset:
        gpus = sum(node.gpus for node in cluster.nodes()) if given.get("resources.gpus") != 0 else 0
        preset = "gpu" if gpus else "cpu"
        log.info(f"Preset: {preset}, since the cluster has {gpus:g} GPUs. --preset chooses another.")
    elif "preset" not in given:
        log.info(f"Preset: {preset}, as the run was begun. --preset chooses another.")
    in_english = language == "auto" or is_english(language)
    today, kept = defaults_of(preset, in_english), {}
    if preset == "quick" and is_example(given["data.train"]):
        today |= _EXAMPLE_GENERATOR
    if stored.get("preset") == preset and is_english(stored["language"]) == in_english:
        recorded = run.manifest("preset").get("values")
        if not recorded:  # the first release had one set of models for every language
            today = defaults_of(preset, is_english=True)
        kept = ADDED | (recorded or first_release.PRESETS.get(preset, {}))
    if older := [f"{key} = {value}" for key, value in kept.items() if key not in given and value != today.get(key)]:
        log.info(f"The run keeps the defaults that it was begun with: {', '.join(older)}. A new --out takes today's.")
    return preset, today | kept


def settle(given: Mapping[str, Any], defaults: Mapping[str, Any], inputs: Inputs) -> Settings:
    settings = resolve({**defaults, **given})
    if settings.writer.url and "writer.samples" not in given and not settings.writer.samples:
        settings = settings.changed({"writer.samples": _SAMPLES_FOR_ENDPOINT})
    if settings.writer.url and not settings.writer.samples:
        log.warning("writer.url goes unused, since writer.samples is 0. Set it, as in --set writer.samples=6.")
    if given.get("harvest.as_silver") is False and "harvest.sentences" not in given and not settings.harvest.sentences:
        log.info(f"The text is to give sources, so harvest.sentences is set to {_HARVEST_FOR_TEXT}.")
        settings = settings.changed({"harvest.sentences": _HARVEST_FOR_TEXT})
    settings = _with_enough_samples(languages.suited(settings, given), inputs)
    if not recipe(settings):
        raise InputError("every strategy has 0 samples: nothing to do. Set generation.plain or writer.samples.")
    paths = {f"data.{split}": getattr(settings.data, split) for split in INPUTS}
    absolute = {key: path if "://" in path else str(Location.parse(path)) for key, path in paths.items() if path}
    return languages.announced(settings).changed(absolute)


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
    factor, flat = 1 + math.ceil(lacking / (inputs.profile.sources * settings.samples)), settings.flat()
    log.info(f"Taking {factor} times the samples, for {settings.selection.count} sentences.")
    return settings.changed({key: factor * flat[key] for key in _SAMPLES})
