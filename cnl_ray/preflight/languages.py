"""The corpus's language, and the strategies whose models do not know it."""

import logging

from cnl_ray.config import TEMPLATES, Settings, Values
from cnl_ray.core.errors import InputError
from cnl_ray.core.language import base_code, detect_language, has_stop_words, is_english
from cnl_ray.files import Location
from cnl_ray.inputs import Inputs
from cnl_ray.preflight import model_sources
from cnl_ray.recipe import recipe

log = logging.getLogger(__name__)

# What the presets' models know, by their cards. Any other model is taken at its user's word, or its tokenizer's.
_KNOWN = {
    **dict.fromkeys(("facebook/bart-base", "distilbert/distilroberta-base", "HuggingFaceTB/SmolLM2-135M"), ("en",)),
    **dict.fromkeys(("FacebookAI/roberta-base", "FacebookAI/roberta-large"), ("en",)),
    "Qwen/Qwen2.5-1.5B": ("en", "zh", "fr", "es", "pt", "de", "it", "ru", "ja", "ko", "vi", "th", "ar"),
}


def language_of(values: Values, inputs: Inputs) -> str:
    """`auto` where it is unclear."""
    if values.get("language", "auto") != "auto":
        return str(values["language"])
    if detected := detect_language(inputs.profile.words):
        log.info(f"Language: {detected}, judged by the corpus's words. --language sets another.")
    return detected or "auto"


def suited(settings: Settings, given: Values) -> Settings:
    """Without the strategies that the user left to the preset, and whose models would write another language."""
    language, changes = settings.language, dict[str, object]()
    if language == "auto" or is_english(language) or not settings.fill.stand_in:
        return settings
    if settings.generation.samples and not any(map(given.get, TEMPLATES)) and not _generator_knows(settings):
        changes |= dict.fromkeys(TEMPLATES, 0)
        changes["fill.samples"] = given.get("fill.samples", settings.fill.stand_in)
        log.info(
            f"Left out: template and fusion, since {settings.generator.model} does not know {language}"
            + ("; fill stands in. " if changes.get("fill.samples") else ". ")
            + "A generator.model that knows it brings them back, as facebook/mbart-large-50 does for 52 languages."
        )
    if settings.writer.samples and "writer.samples" not in given and not _knows(settings.writer.model, language):
        changes["writer.samples"] = 0
        log.info(
            f"Left out: continuation, since {settings.writer.model} does not know {language}. A writer.model that "
            "knows it brings it back, here or behind writer.url."
        )
    return settings.changed(changes)


def announced(settings: Settings) -> Settings:
    """Says what a user should know of the language and the models, and settles an unclear language."""
    language, train, models = settings.language, settings.data.train, model_sources.names(settings, recipe(settings))
    if language == "auto" and all(_KNOWN.get(name) != ("en",) for name in models.values()):
        raise InputError(f"{train}: its language is unclear. Name it, as in --language de.")
    if language == "auto":
        language = "en"
        log.warning(f"{train}: its language is unclear. Taking en, the models' own; --language sets it.")
    if not is_english(language):
        log.info(f"Models for {language}: {', '.join(f'{role} {name}' for role, name in models.items())}.")
    for role, name in models.items():
        if not _knows(name, language):
            log.warning(f"{train} is in {language}, which {role}.model = {name} does not know.")
    if not has_stop_words(language):
        log.warning(f"no stop-word list for {language}: the most frequent words of {train} stand in.")
    return settings.changed({"language": language})


def _knows(model: str, language: str) -> bool:
    return model not in _KNOWN or base_code(language) in _KNOWN[model]


def _generator_knows(settings: Settings) -> bool:
    if settings.generator.model in _KNOWN:
        return _knows(settings.generator.model, settings.language)
    from cnl_ray.models.checks import check_model  # seconds to import
    from cnl_ray.models.generators.template_codec import language_code

    source = model_sources.locate("generator", settings)
    if isinstance(source, Location) and not source.is_local:
        return True  # too large to fetch for this; the check of the models will tell
    name = source if isinstance(source, str) else source.path
    tokenizer = check_model(f"generator.model = {source}", name, "seq2seq").tokenizer
    return language_code(tokenizer, settings.language) is not None
