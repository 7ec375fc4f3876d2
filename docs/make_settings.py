"""Writes settings.md from cnl_ray/config.py, the presets and the meanings in settings.toml.

python docs/make_settings.py
"""

import json
import tomllib
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

from pydantic import TypeAdapter

from cnl_ray.config import FIELDS, PRESETS, flatten, preset_values, resolve
from cnl_ray.files import Json

PAGE = Path(__file__).with_name("settings.md")
_TEXTS = tomllib.loads(PAGE.with_suffix(".toml").read_text(encoding="utf-8"))
_MEANINGS = flatten(_TEXTS["meanings"])
_TYPES = {"string": "text", "boolean": "true or false", "integer": "integer", "number": "number"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def meaning(key: str) -> str:
    """Its own, or the one that the trained models share; empty where it has none."""
    section, _, name = key.rpartition(".")
    shared = _TEXTS["training"].get(name, "") if f"{section}.learning_rate" in FIELDS else ""
    return " ".join(_MEANINGS.get(key, shared).split())


def page() -> str:
    parts = [_TEXTS["introduction"].strip()]
    for section, keys in groupby(FIELDS, lambda key: key.rpartition(".")[0]):
        rows = ([f"`{key}`", _values(key), _default(key), meaning(key)] for key in keys)
        parts += [f"## {section.capitalize() or 'The job'}", _TEXTS["sections"].get(section, "").strip()]
        parts.append(_table(["Key", "Takes", "Default", "Meaning"], rows))
    parts += ["## What the presets set", _presets_table(is_english=True)]
    parts += ["## Other languages", _TEXTS["other_languages"].strip(), _presets_table(is_english=False)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _presets_table(is_english: bool) -> str:
    """For English, all that any preset sets; else what differs from that."""
    own = {name: preset_values(name, is_english) for name in PRESETS}
    if not is_english:
        english = {name: preset_values(name) for name in PRESETS}
        own = {name: {k: v for k, v in values.items() if v != english[name].get(k)} for name, values in own.items()}
    whole = {name: resolve({"preset": name, **values}).flat() for name, values in own.items() if values}
    keys = [key for key in FIELDS if any(key in values for values in own.values())]
    rows = ([f"`{key}`", *(_shown(values[key]) for values in whole.values())] for key in keys)
    return _table(["Key", *(f"`{name}`" for name in whole)], rows)


def _values(key: str) -> str:
    return _described(TypeAdapter(FIELDS[key].rebuild_annotation()).json_schema())


def _described(schema: Json) -> str:
    if "anyOf" in schema:
        return " or ".join(_described(each) for each in schema["anyOf"] if each.get("type") != "null")
    if "enum" in schema:
        return ", ".join(map(_shown, schema["enum"]))
    if schema["type"] == "array":
        return f"list, each {_described(schema['items'])}"
    bounds = " and ".join(f"{sign} {schema[name]:g}" for name, sign in _BOUNDS.items() if name in schema)
    return f"{_TYPES[schema['type']]} {bounds}".strip()


def _default(key: str) -> str:
    if any(key in preset_values(name) for name in PRESETS):
        return "[preset](#what-the-presets-set)"
    return _shown(None if FIELDS[key].is_required() else FIELDS[key].default)


def _shown(value: object) -> str:
    return "–" if value is None else f"`{value}`" if isinstance(value, str) else json.dumps(value)


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *others = (f"| {' | '.join(row)} |" for row in (head, *rows))
    return "\n".join([first, "|---" * len(head) + "|", *others])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
