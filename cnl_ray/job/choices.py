"""The settings that the user left open, chosen from the corpus, the cluster and the run so far."""

import logging
import math
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from cnl_ray import formats
from cnl_ray.config import ADDED, Settings, resolve
from cnl_ray.core.errors import InputError
from cnl_ray.core.language import detect_language, has_stop_words
from cnl_ray.engine import cluster
from cnl_ray.files import Location
from cnl_ray.inputs import Inputs
from cnl_ray.job import first_release, model_sources
from cnl_ray.job.destination import EXAMPLE, INPUTS
from cnl_ray.recipe import recipe
from cnl_ray.store.run import RunFolder

log = logging.getLogger(__name__)

_ENGLISH_MODELS = ("facebook/bart-base", "distilbert/distilroberta-base", "FacebookAI/roberta-base")
_TEMPLATES = ("generation.plain", "generation.fused", "generation.new_mentions")
_SAMPLES = (*_TEMPLATES, "writer.samples", "mentions.samples")
_CANDIDATES_A_SENTENCE = 2.5  # to make for each that the user asks for
_SAMPLES_FOR_NAMES = 2
_HARVEST_FOR_TEXT = 1000
_EXAMPLE_SAMPLES = {"generation.plain": 2, "generation.fused": 1}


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
    for name in provisional.export:
        formats.check_writable(name)
    if not find_spec("faiss"):
        raise InputError('FAISS is missing. Install cnl-ray with its extra: pip install ".[cpu]" or ".[gpu]".')
    return given


def preset_of(given: Mapping[str, Any], stored: Mapping[str, Any], run: RunFolder) -> tuple[str, dict[str, Any]]:
    """The preset, and its values as the run was begun: neither other hardware nor an upgrade makes it start over."""
    preset = given.get("preset") or stored.get("preset")
    if not preset:
        gpus = sum(node.gpus for node in cluster.nodes()) if given.get("resources.gpus") != 0 else 0
        preset = "gpu" if gpus else "cpu"
        log.info(f"Preset: {preset}, since the cluster has {gpus:g} GPUs. --preset chooses another.")
    elif "preset" not in given:
        log.info(f"Preset: {preset}, as the run was begun. --preset chooses another.")
    today, kept = resolve({"preset": preset}).flat(), {}
    if stored.get("preset") == preset:
        kept = ADDED | run.manifest("preset").get("values", first_release.PRESETS.get(preset, {}))
    if older := [f"{key} = {value}" for key, value in kept.items() if key not in given and value != today.get(key)]:
        log.info(f"The run keeps the defaults that it was begun with: {', '.join(older)}. A new --out takes today's.")
    return preset, today | kept


def settle(given: Mapping[str, Any], defaults: Mapping[str, Any], inputs: Inputs) -> Settings:
    settings = resolve({**defaults, **given})
    language = settings.language
    if language == "auto" and (detected := detect_language(inputs.profile.words)):
        log.info(f"Language: {(language := detected)}, judged by the stop words. --language sets another.")
    if given.get("harvest.as_silver") is False and "harvest.sentences" not in given and not settings.harvest.sentences:
        log.info(f"The text is to give sources, so harvest.sentences is set to {_HARVEST_FOR_TEXT}.")
        settings = settings.changed({"harvest.sentences": _HARVEST_FOR_TEXT})
    without = settings.changed(dict.fromkeys(_TEMPLATES, 0))
    are_optional = settings.preset in ("cpu", "gpu") and given.keys().isdisjoint(_TEMPLATES) and recipe(without)
    if are_optional and without != settings and language != "auto" and not _generator_knows(language, settings):
        log.info(f"{settings.generator.model} does not know {language}, so templates and fusion are left out.")
        settings = without
    settings = _with_enough_samples(settings, inputs)
    if not (steps := recipe(settings)):
        raise InputError("every strategy has 0 samples: nothing to do. Set generation.plain or writer.samples.")
    english_models = [name for name in model_sources.names(settings, steps).values() if name in _ENGLISH_MODELS]
    if language == "auto" and english_models:
        language = "en"
        log.warning(f"{settings.data.train}: its language is unclear. Taking en, the models' own; --language sets it.")
    elif language == "auto":
        raise InputError(f"{settings.data.train}: its language is unclear. Name it, as in --language de.")
    if english_models and not language.startswith("en"):
        log.warning(f"{settings.data.train} is in {language}, but {english_models[0]} is English. Try --preset gpu.")
    if not has_stop_words(language):
        log.warning(f"no stop-word list for {language}: the most frequent words of {settings.data.train} stand in.")
    paths = {f"data.{split}": getattr(settings.data, split) for split in INPUTS}
    absolute = {key: path if "://" in path else str(Location.parse(path)) for key, path in paths.items() if path}
    return settings.changed({"language": language} | absolute)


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


def _generator_knows(language: str, settings: Settings) -> bool:
    if language.startswith("en") or settings.generator.model in _ENGLISH_MODELS:
        return language.startswith("en")
    from cnl_ray.models.checks import check_model  # seconds to import
    from cnl_ray.models.generators.template_codec import language_code

    source = model_sources.locate("generator", settings)
    if isinstance(source, Location) and not source.is_local:
        return True  # too large to fetch for this; the check of the models will tell
    name = source if isinstance(source, str) else source.path
    return language_code(check_model(f"generator.model = {source}", name, "seq2seq").tokenizer, language) is not None
