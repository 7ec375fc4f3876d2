"""Typed settings, resolved from a preset, a TOML file and single overrides, in that order."""

from __future__ import annotations

import difflib
import json
import math
import os
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from importlib import resources
from typing import Annotated, Literal, TypeAlias, get_args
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
from pydantic.fields import FieldInfo

from cnl_ray.core.eligibility import DEV_SHARE, MAX_DEPTH, MAX_WORDS
from cnl_ray.core.errors import InputError
from cnl_ray.files import Json, Location, without_secrets

FORMAT_VERSION = 1  # of shards, models and reports
RUN_VERSION = 2  # of a run's marker, manifests and config.toml
FILE_KEYS = ("format_version", "given")  # what a config.toml says of itself; they set nothing
Role: TypeAlias = Literal["tagger", "voter", "generator", "retrieval", "writer", "scorer", "evaluation"]
ROLES: tuple[Role, ...] = get_args(Role)
TRAINED_ROLES = ("tagger", "voter", "generator", "evaluation")
Values: TypeAlias = Mapping[str, object]  # settings under dotted keys
TEMPLATES = ("generation.plain", "generation.fused", "generation.new_mentions")
SAMPLES = (*TEMPLATES, "writer.samples", "fill.samples", "mentions.samples")
_PRESETS = resources.files("cnl_ray") / "presets"
PRESETS = tuple(sorted(file.name.removesuffix(".toml") for file in _PRESETS.iterdir()))

_LEAST_STEPS = 400
_LEAST_ARM_STEPS = 800  # at 400, gold alone is still improving on dev
_LEAST_ANSWER_STEPS, _STEPS_AN_ANSWER = 150, 0.75  # with fewer, a tenth of the answers stays unlearnt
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
    if "@" in parts.netloc or not re.fullmatch(r"(api-version=[\w.-]+)?", parts.query):
        raise ValueError("the address takes no credentials, and no option but api-version; set CNL_RAY_WRITER_KEY")
    return url


def _request_fields(text: str) -> str:
    with suppress(ValueError):
        if isinstance(fields := json.loads(text), dict) and not fields.keys() & {"model", "messages", "stream"}:
            json.dumps(fields, allow_nan=False)
            return text
    raise ValueError('expected a JSON object such as {"top_p": 0.9}, without model, messages or stream')


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class DataSettings(Section):
    train: Name | None = None
    dev: Name | None = None
    test: Name | None = None
    unlabelled: Name | None = None
    names: Name | None = None
    related: list[Name] = []
    format: Name | None = None
    unlabelled_format: Name | None = None
    names_format: Name | None = None
    skip_invalid: bool = False
    dev_share: Annotated[float, Field(gt=0, lt=1)] = DEV_SHARE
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
    adapter_rank: NonNegativeInt = 0
    adapter_learning_rate: PositiveFloat = 1e-3

    @property
    def rate(self) -> float:
        """Of all but the head."""
        return self.adapter_learning_rate if self.adapter_rank else self.learning_rate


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


class RelatedSettings(Section):
    steps: PositiveInt = 450


class AnswerSettings(Section):
    count: NonNegativeInt = 0
    steps: PositiveInt | None = None

    @property
    def needed_steps(self) -> int:
        return self.steps or min(max(_LEAST_ANSWER_STEPS, round(self.count * _STEPS_AN_ANSWER)), _MOST_VOTER_STEPS)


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
    extra: Annotated[str, AfterValidator(_request_fields)] | None = None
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
    oversample: PositiveInt = 1
    fluency_cut: Annotated[float, Field(ge=0, lt=1)] = 0.05
    score_text: bool = True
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
    related: RelatedSettings = RelatedSettings()
    answers: AnswerSettings = AnswerSettings()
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
        each = self.generation.samples + self.writer.samples + self.fill.samples + self.mentions.samples
        return each * self.selection.oversample

    def oversampled(self) -> Settings:
        """With `selection.oversample` worked into each strategy's samples."""
        flat, times = self.flat(), self.selection.oversample
        return self.changed({key: times * flat[key] for key in SAMPLES} | {"selection.oversample": 1})

    def model_of(self, role: Role) -> str:
        return str(getattr(self, role).model)

    def to_toml(self, given: Iterable[str] = ()) -> str:
        """`given` are the keys that the user chose."""
        values = {key: storable(value) for key, value in self.flat().items() if value is not None}
        return tomli_w.dumps(_nested({"format_version": RUN_VERSION, "given": sorted(given)} | values))

    def flat(self) -> Json:
        return flatten(self.model_dump())

    def changed(self, overrides: Values) -> Settings:
        return resolve({**self.flat(), **overrides})


def read_config(path: str | Location) -> Json:
    """A TOML file's settings under dotted keys, checked so that an error can name the file and line."""
    location = path if isinstance(path, Location) else Location.parse(path)
    if not location.exists() or location.is_folder():
        raise InputError(f"{path}: no such file.")
    try:
        text = location.read_bytes().decode("utf-8-sig")
        values = flatten(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: not a TOML file in UTF-8: {error}.") from None
    version = values.get("format_version")
    if isinstance(version, int) and version > RUN_VERSION:
        raise InputError(f"{path}: format version {version} is newer than this cnl-ray reads. Upgrade cnl-ray.")
    if not isinstance(listed := values.get("given", []), list) or not all(isinstance(key, str) for key in listed):
        raise InputError(f"{path}{_line_of('given', text)}: `given` must be a list of settings' keys.")
    try:
        resolve({"preset": "quick"} | values)
    except SettingError as error:
        raise InputError(f"{path}{_line_of(error.key, text)}: {error}") from None
    return values


def parse_override(text: str) -> tuple[str, object]:
    """`key=value`, where the value is TOML or else plain text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set {text}: expected key=value, such as selection.keep_rate=0.5.")
    if key in FIELDS and FIELDS[key].annotation in (str, Name | None) and not value.startswith(('"', "'")):
        return key, value
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


class SettingError(InputError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def resolve(values: Values) -> Settings:
    """Settings from dotted keys over the preset that `values["preset"]` names."""
    values = with_implied(without(flatten(values), FILE_KEYS))
    for key in values.keys() - FIELDS.keys():
        raise _unknown(key)
    try:
        return Settings.model_validate(_nested(preset_values(values["preset"]) | values))
    except ValidationError as error:
        found = error.errors()
        key = ".".join(str(part) for part in found[0]["loc"][:2])
        key = key if key in FIELDS else str(found[0]["loc"][0])
        cause = found[0]["msg"][0].lower() + found[0]["msg"][1:]
        shown = "" if key == "writer.url" else f" = {found[0]['input']!r}"  # a bad address may hold a key
        raise SettingError(key, f"setting {key}{shown}: {cause.removeprefix('value error, ')}.") from None


def with_implied(values: Values) -> Json:
    """`learning_rate` is that of a training in which every weight learns, so to give it is to ask for one."""
    whole = {f"{role}.adapter_rank": 0 for role in TRAINED_ROLES if f"{role}.learning_rate" in values}
    return {**whole, **values}


def keys_in(name: str) -> list[str]:
    """The setting of that name, or those of that section."""
    if not (keys := [key for key in FIELDS if name in (key, key.partition(".")[0])]):
        raise _unknown(name)
    return keys


def _unknown(key: str) -> SettingError:
    close = difflib.get_close_matches(key, FIELDS, n=1) or [known for known in FIELDS if known.endswith(f".{key}")]
    return SettingError(key, f"unknown setting {key}." + (f" Did you mean {close[0]}?" if close else ""))


def preset_values(name: object, is_english: bool = True) -> Json:
    """Only those that it sets; the classes above have the other defaults."""
    if name not in PRESETS:
        raise SettingError("preset", f"unknown preset {name!r}. Choose from {', '.join(PRESETS)}.")
    values = tomllib.loads((_PRESETS / f"{name}.toml").read_text(encoding="utf-8"))
    base, others = values.pop("extends", None), values.pop("other_languages", {})
    return (preset_values(base, is_english) if base else {}) | flatten(values) | flatten({} if is_english else others)


def _fields(section: type[BaseModel], prefix: str = "") -> dict[str, FieldInfo]:
    fields: dict[str, FieldInfo] = {}
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            fields |= _fields(field.annotation, f"{name}.")
        else:
            fields[prefix + name] = field
    return fields


FIELDS = _fields(Settings)


def changed_values(section: Section, *left_out: str) -> Json:
    """Those that differ from the class's defaults, so that a new setting changes no hash until it is used."""
    return section.model_dump(exclude={"model", *left_out}, exclude_defaults=True)


def without(values: Values, keys: Collection[str]) -> Json:
    return {key: value for key, value in values.items() if key not in keys}


def flatten(values: Values, prefix: str = "") -> Json:
    """Nested settings under dotted keys, with paths as text."""
    flat: Json = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return flat


def _nested(values: Values) -> Json:
    nested: Json = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    return nested


def storable(value: object) -> object:
    if isinstance(value, list):
        return list(map(storable, value))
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
