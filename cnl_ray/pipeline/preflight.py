"""All that can be settled or refused before the run folder is touched."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from cnl_ray import formats
from cnl_ray.config import Settings, resolve
from cnl_ray.core.errors import InputError
from cnl_ray.core.language import detect_language, has_stop_words
from cnl_ray.files import Location
from cnl_ray.pipeline import chains, cluster, model_sources
from cnl_ray.pipeline.destination import EXAMPLE, INPUTS
from cnl_ray.pipeline.extra_input import ExtraInput
from cnl_ray.pipeline.job import Job

log = logging.getLogger(__name__)

_ENGLISH_MODELS = ("facebook/bart-base", "distilbert/distilroberta-base", "FacebookAI/roberta-base")
_SAMPLES = ("generation.plain", "generation.fused", "generation.new_mentions", "writer.samples", "mentions.samples")
_CANDIDATES_A_SENTENCE = 2.5  # to make for each that the user asks for
_SAMPLES_FOR_NAMES = 2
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


def settle(given: Mapping[str, Any], stored: Mapping[str, Any], extra: ExtraInput) -> Settings:
    """Chooses the preset and language where the user left them open, and says so."""
    given = dict(given)
    if "preset" not in given and "preset" in stored:  # other hardware must not make a resume start over
        given["preset"] = stored["preset"]
        log.info(f"Preset: {given['preset']}, as the run was begun. --preset chooses another.")
    elif "preset" not in given:
        gpus = sum(node.gpus for node in cluster.nodes()) if given.get("resources.gpus") != 0 else 0
        given["preset"] = "gpu" if gpus else "cpu"
        log.info(f"Preset: {given['preset']}, since the cluster has {gpus:g} GPUs. --preset chooses another.")
    settings = _with_enough_samples(resolve(given), extra)
    if not chains.silver_chains(settings):
        raise InputError("every strategy has 0 samples: nothing to do. Set generation.plain or writer.samples.")
    models = [getattr(settings, role).model for role in chains.roles_of(chains.step_names(settings))]
    english_models = [name for name in models if name in _ENGLISH_MODELS]
    language = settings.language
    if language == "auto" and (detected := detect_language(extra.corpus.profile.words)):
        log.info(f"Language: {(language := detected)}, judged by the stop words. --language sets another.")
    elif language == "auto" and english_models:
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


def expected_candidates(settings: Settings, extra: ExtraInput) -> int:
    """At least: rare types and harvested sources bring more."""
    return extra.corpus.profile.sources * settings.samples + extra.text_sentences * settings.harvest.as_silver


def _with_enough_samples(settings: Settings, extra: ExtraInput) -> Settings:
    if settings.data.names and not settings.mentions.samples + settings.generation.new_mentions:
        log.info(f"No strategy would use the names, so mentions.samples is set to {_SAMPLES_FOR_NAMES}.")
        settings = settings.changed({"mentions.samples": _SAMPLES_FOR_NAMES})
    lacking = _CANDIDATES_A_SENTENCE * settings.selection.count - expected_candidates(settings, extra)
    if lacking <= 0 or not settings.samples:
        return settings
    factor, flat = 1 + math.ceil(lacking / (extra.corpus.profile.sources * settings.samples)), settings.flat()
    log.info(f"Taking {factor} times the samples, for {settings.selection.count} sentences.")
    return settings.changed({key: factor * flat[key] for key in _SAMPLES})


def locate_models(settings: Settings, root: Location, roles: Sequence[str]) -> Job:
    models = {role: model_sources.locate(role, settings) for role in roles}
    folders = {f"{role}.model": str(m) for role, m in models.items() if isinstance(m, Location) and m.is_local}
    return Job(settings.changed(folders), root, models)


def check_models(job: Job, roles: Sequence[str], entity_labels: Sequence[str] = ()) -> dict[str, int]:
    """The models' sizes, by role."""
    if not roles:
        return {}
    from cnl_ray.models.checks import check_model  # seconds to import, and a finished run needs no model

    return {role: check_model(role, job.pretrained(role), job.settings, entity_labels) for role in roles}


def with_shared_models(job: Job, identities: Mapping[str, str], roles: Sequence[str]) -> Job:
    if job.root.is_local and len(cluster.nodes()) == 1:
        return job
    copies = {role: model_sources.shared(job.models[role], identities[role], job.root) for role in roles}
    return replace(job, models={**job.models, **copies})


@contextmanager
def node_caches_cleared(job: Job) -> Iterator[None]:
    try:
        yield
    finally:
        if any(isinstance(place, Location) and not place.is_local for place in (job.root, *job.models.values())):
            cluster.on_every_node(_clear_cache, job, timeout=5)


def _clear_cache(job: Job) -> None:
    job.clear_node_cache()
