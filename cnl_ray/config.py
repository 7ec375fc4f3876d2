"""Typed settings, resolved from a preset, a TOML file and single overrides, in that order."""

from __future__ import annotations

import difflib
import math
import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from importlib import resources
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import tomli_w
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from cnl_ray.core.eligibility import MAX_DEPTH, MAX_WORDS
from cnl_ray.core.errors import InputError
from cnl_ray.files import Location, without_secrets

FORMAT_VERSION = 1
_PRESETS = resources.files("cnl_ray") / "presets"
PRESETS = tuple(sorted(file.name.removesuffix(".toml") for file in _PRESETS.iterdir()))

# Settings that came after the first release, each with the value by which runs behaved before it.
ADDED: dict[str, Any] = {
    "selection.fluency_cut": 0.0,
    "selection.near_copy": 0.0,
    "writer.prompt": "continue",
    "voter.weigh": False,
    "fill.samples": 0,
    "fill.stand_in": 0,
    **{f"{role}.frozen_layers": 0.0 for role in ("tagger", "voter", "generator", "evaluation")},
    **{f"{role}.grow_batch": False for role in ("tagger", "generator")},
}

_LEAST_STEPS = 400
_LEAST_ARM_STEPS = 800  # at 400, gold alone is still improving on dev
_RECOGNISER_EPOCHS = 10  # over gold, where that is more steps
_PROMPTNER_EPOCHS = 50
_MOST_VOTER_STEPS = 4000  # a voter trains in one process, and must not outlast the tagger

Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Name = Annotated[str, Field(min_length=1)]


def _address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected an address such as http://localhost:8000/v1")
    if "@" in parts.netloc or parts.query:
        raise ValueError("the address takes no credentials or options; the key comes from OPENAI_API_KEY")
    return url


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class DataSettings(Section):
    train: Name | None = None
    dev: Name | None = None
    test: Name | None = None
    unlabelled: Name | None = None
    names: Name | None = None
    format: Name | None = None
    unlabelled_format: Name | None = None
    names_format: Name | None = None
    skip_invalid: bool = False
    dev_share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    max_depth: PositiveInt = MAX_DEPTH
    max_words: PositiveInt = MAX_WORDS
    shard_size: PositiveInt | None = None


class OptimiserSettings(Section):
    model: Name
    learning_rate: PositiveFloat
    head_learning_rate: PositiveFloat | None = None
    batch_size: PositiveInt = 8
    weight_decay: Share = 0.01
    warmup: Share = 0.1
    freeze_embeddings: bool = False
    frozen_layers: Annotated[float, Field(ge=0, lt=1)] = 0.0


class FineTuneSettings(OptimiserSettings):
    epochs: PositiveInt
    trained: bool = False
    max_sentences: PositiveInt = 100_000
    grow_batch: bool = False

    def most_workers(self, sentences: int) -> int:
        """Those that leave enough steps where the batch grows, and two sentences for each where it does not."""
        steps = self.epochs * min(sentences, self.max_sentences) // self.batch_size
        return max(1, steps // _LEAST_STEPS if self.grow_batch else self.batch_size // 2)


class TaggerSettings(FineTuneSettings):
    span_head: bool = False


class RecogniserSettings(OptimiserSettings):
    batch_size: Annotated[int, Field(ge=2)] = 8
    steps: PositiveInt | None = None

    def steps_for(self, sentences: int) -> int:
        return self.steps or max(_LEAST_STEPS, math.ceil(_RECOGNISER_EPOCHS * sentences / self.batch_size))


class VoterSettings(RecogniserSettings):
    count: NonNegativeInt = 0
    weigh: bool = False

    def steps_for(self, sentences: int) -> int:
        return self.steps or min(super().steps_for(sentences), _MOST_VOTER_STEPS)


class TrainingSettings(Section):
    zero_stage: Literal["auto", 0, 1, 2, 3] = "auto"
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    accumulation: PositiveInt = 1
    checkpoint_seconds: NonNegativeInt = 120


class KeywordSettings(Section):
    method: Literal["attention", "random"] = "attention"
    share: Share = 0.3
    layers: Annotated[list[int], Field(min_length=1)] = [-4, -3, -2, -1]
    sink: Rate = 0.1
    mask_mean: Share = 0.5


class RetrievalSettings(Section):
    model: Name
    top_n: PositiveInt = 2
    approximate_from: Annotated[int, Field(ge=1000)] = 50_000


class GenerationSettings(Section):
    plain: NonNegativeInt = 3
    fused: NonNegativeInt = 2
    new_mentions: NonNegativeInt = 0
    decode: Literal["gaps", "sentence"] = "gaps"
    top_k: PositiveInt = 10
    temperature: PositiveFloat = 1.0
    vocabulary: PositiveInt = 16_000
    int8: bool = True

    @property
    def samples(self) -> int:
        return self.plain + self.fused + self.new_mentions


class MentionSettings(Section):
    samples: NonNegativeInt = 0
    share: Share = 0.5


class HarvestSettings(Section):
    sentences: NonNegativeInt = 200
    as_silver: bool = True


class WriterSettings(Section):
    model: Name
    url: Annotated[str, AfterValidator(_address)] | None = None
    prompt: Literal["auto", "continue", "instruct"] = "continue"
    samples: NonNegativeInt = 0
    top_k: PositiveInt = 40
    temperature: PositiveFloat = 1.0


class FillSettings(Section):
    samples: NonNegativeInt = 0
    stand_in: NonNegativeInt = 0
    share: Share = 0.3
    entity_share: Share = 0.5
    top_k: PositiveInt = 10


class CheckSettings(Section):
    mode: Literal["new_words", "exact", "relabel", "off"] = "new_words"
    min_confidence: Share = 0.5


class ScorerSettings(Section):
    model: Name
    stride: NonNegativeInt = 8
    int8: bool = True


class SelectionSettings(Section):
    by: Literal["fluency", "value"] = "fluency"
    keep_rate: Rate = 0.7
    count: NonNegativeInt = 0
    fluency_cut: Annotated[float, Field(ge=0, lt=1)] = 0.05
    near_copy: Share = 0.0
    max_doubt: Annotated[float, Field(ge=0)] = 0.45
    rare_boost: Annotated[float, Field(ge=1)] = 1.0
    balance: bool = True


class EvaluationSettings(RecogniserSettings):
    architecture: Literal["span", "promptner"] = "span"
    seeds: PositiveInt = 3
    with_dev: bool = False
    keep_rates: Annotated[list[Rate], Field(min_length=1)] = [0.35, 0.5, 0.7, 1.0]

    def steps_for(self, sentences: int) -> int:
        slower = _PROMPTNER_EPOCHS * sentences // self.batch_size if self.architecture == "promptner" else 0
        return self.steps or max(_LEAST_ARM_STEPS, super().steps_for(sentences), slower)


class ResourceSettings(Section):
    gpus: NonNegativeInt | None = None
    train_workers: PositiveInt | None = None
    actors: PositiveInt | None = None
    cpus_per_actor: PositiveInt | None = None
    gpus_per_actor: Rate | None = None
    wait_seconds: PositiveInt | None = None
    requests: PositiveInt = 8
    request_seconds: PositiveInt = 120


class Settings(Section):
    format_version: int = FORMAT_VERSION
    preset: str
    out: Name | None = None
    seed: int = 0
    language: Annotated[str, Field(pattern=r"^(auto|[a-z]{2,3}(_[A-Z]{2})?)$")] = "auto"
    export: list[str] = []
    data: DataSettings = DataSettings()
    tagger: TaggerSettings
    voter: VoterSettings
    generator: FineTuneSettings
    training: TrainingSettings = TrainingSettings()
    keywords: KeywordSettings = KeywordSettings()
    retrieval: RetrievalSettings
    generation: GenerationSettings = GenerationSettings()
    writer: WriterSettings
    fill: FillSettings = FillSettings()
    mentions: MentionSettings = MentionSettings()
    harvest: HarvestSettings = HarvestSettings()
    check: CheckSettings = CheckSettings()
    scorer: ScorerSettings
    selection: SelectionSettings = SelectionSettings()
    evaluation: EvaluationSettings
    resources: ResourceSettings = ResourceSettings()

    @property
    def samples(self) -> int:
        """Candidates for each gold sentence, rare types aside."""
        return self.generation.samples + self.writer.samples + self.fill.samples + self.mentions.samples

    def to_toml(self) -> str:
        return tomli_w.dumps(_nested({key: storable(value) for key, value in self.flat().items()}))

    def flat(self) -> dict[str, Any]:
        return flatten(self.model_dump(exclude_none=True))

    def changed(self, overrides: Mapping[str, Any]) -> Settings:
        return resolve(self.flat() | dict(overrides))


def read_config(path: str | Location) -> dict[str, Any]:
    """A TOML file's settings under dotted keys, checked so that an error can name the file and line."""
    location = path if isinstance(path, Location) else Location.parse(path)
    if not location.exists() or location.is_folder():
        raise InputError(f"{path}: no such file.")
    try:
        text = location.read_bytes().decode("utf-8-sig")
        values = flatten(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: not a TOML file in UTF-8: {error}.") from None
    version = values.get("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{path}: format version {version} is newer than this cnl-ray reads. Upgrade cnl-ray.")
    try:
        resolve({"preset": "quick"} | values)
    except SettingError as error:
        raise InputError(f"{path}{_line_of(error.key, text)}: {error}") from None
    return ADDED | values if "format_version" in values else values  # a run's own file names every setting it knew


def parse_override(text: str) -> tuple[str, Any]:
    """`key=value`, where the value is TOML or else plain text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set {text}: expected key=value, such as selection.keep_rate=0.5.")
    if _fields().get(key) in (str, Name | None) and not value.startswith(('"', "'")):
        return key, value
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


class SettingError(InputError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def resolve(values: Mapping[str, Any]) -> Settings:
    """Settings from dotted keys over the preset that `values["preset"]` names."""
    values = flatten(values)
    for key in values.keys() - _fields().keys():
        close = difflib.get_close_matches(key, _fields(), n=1) or [k for k in _fields() if k.endswith(f".{key}")]
        raise SettingError(key, f"unknown setting {key}." + (f" Did you mean {close[0]}?" if close else ""))
    try:
        return Settings.model_validate(_nested(_preset(values["preset"]) | values))
    except ValidationError as error:
        found = error.errors()
        key = ".".join(str(part) for part in found[0]["loc"][:2])
        key = key if key in _fields() else str(found[0]["loc"][0])
        cause = found[0]["msg"][0].lower() + found[0]["msg"][1:]
        shown = "" if key == "writer.url" else f" = {found[0]['input']!r}"  # a bad address may hold a key
        raise SettingError(key, f"setting {key}{shown}: {cause.removeprefix('value error, ')}.") from None


def defaults_of(preset: str, is_english: bool) -> dict[str, Any]:
    return resolve({"preset": preset} | _preset(preset, is_english)).flat()


def _preset(name: object, is_english: bool = True) -> dict[str, Any]:
    if name not in PRESETS:
        raise SettingError("preset", f"unknown preset {name!r}. Choose from {', '.join(PRESETS)}.")
    values = tomllib.loads((_PRESETS / f"{name}.toml").read_text(encoding="utf-8"))
    base, others = values.pop("extends", None), values.pop("other_languages", {})
    return (_preset(base, is_english) if base else {}) | flatten(values) | flatten({} if is_english else others)


def _fields(section: type[BaseModel] = Settings, prefix: str = "") -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            fields |= _fields(field.annotation, f"{name}.")
        else:
            fields[prefix + name] = field.annotation
    return fields


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys, with paths as text."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return flat


def _nested(values: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    return nested


def storable(value: Any) -> Any:
    return without_secrets(value) if isinstance(value, str) else value


def _line_of(key: str, text: str) -> str:
    """Parses ever more of the text until the key appears, so that every way of writing it is found."""
    lines = text.split("\n")
    parsed = 0
    for count in range(1, len(lines) + 1):
        with suppress(tomllib.TOMLDecodeError):  # in the middle of a value
            if key in flatten(tomllib.loads("\n".join(lines[:count]) + "\n")):
                return f":{parsed + 1}"
            parsed = count
    return ""
