"""Values from a user's record, checked one at a time, and their limits."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, TypeVar

from cnl_ray.formats.problems import Invalid, shown

# Far above real use. A record beyond them is refused before it costs time or memory.
MAX_RECORD_CHARACTERS = 16_000_000  # a line, a JSON record or a brat document
MAX_TOKENS = 100_000  # in a sentence
MAX_ENTITIES = 100_000  # in a record or a sentence
MAX_DEPTH = 64  # entities over one token
MAX_LABEL_CHARACTERS = 200
TOO_LARGE = f"a record here is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters."

Record = dict[str, Any]
_Result = TypeVar("_Result")


def required(record: object, *names: str, option: str = "") -> Any:
    """The value under the first of the names that the record has. `option` lets the user give another name."""
    for name in names:
        if isinstance(record, dict) and name in record:
            return record[name]
    hint = f"; name its key with --format {option}=KEY" if option else ""
    raise Invalid(f"{names[0]!r} is missing from {shown(list(record) if isinstance(record, dict) else record)}{hint}.")


def get(record: object, name: str, kind: type) -> Any:
    """The value where the record has one of this type, or else the type's empty value."""
    value = record.get(name) if isinstance(record, dict) else None
    return value if type(value) is kind else kind()


def each(parse: Callable[[Any], _Result], items: Iterable[Any]) -> list[_Result]:
    """Parse every item, so that a record's faults are all reported and not only its first."""
    results, faults = [], list[object]()
    for item in items:
        try:
            results.append(parse(item))
        except Invalid as error:
            faults += error.args
    if faults:
        raise Invalid(*faults)
    return results


def offset(value: Any) -> int:
    """Spreadsheets and data frames turn 12 into 12.0, "12" or "12.0"."""
    is_digits = isinstance(value, str) and re.fullmatch(r"\s*-?\d{1,15}(?:\.0+)?\s*", value, re.ASCII)
    if type(value) is int or is_digits or (isinstance(value, float) and value.is_integer()):
        return int(float(value) if is_digits else value)
    raise Invalid(f"an offset must be a whole number, not {shown(value)}.")


def text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise Invalid(f"{name} must be text, not {shown(value)}.")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        near = shown(value[max(error.start - 15, 0) : error.start + 15].encode(errors="replace").decode())
        raise Invalid(f"the text near {near} is not valid UTF-8; save the file as UTF-8.") from None
    return value


def tokens(value: object) -> list[str]:
    if not isinstance(value, list):
        raise Invalid(f"the tokens must be a list of strings, not {shown(value)}.")
    if not set(map(type, value)) <= {str}:
        raise Invalid(f"a token must be text, not {shown(next(t for t in value if not isinstance(t, str)))}.")
    text(" ".join(value), "a token")
    return value


def spaces(record: Record, length: int) -> tuple[bool, ...] | None:
    values = get(record, "spaces", list)
    if record.get("spaces") is not None and (len(values) != length or not all(value in (0, 1) for value in values)):
        raise Invalid(f"'spaces' must hold true or false for each of the {length} tokens.")
    return tuple(map(bool, values)) or None


def flag(record: Record, name: str) -> bool:
    if (value := record.get(name)) not in (None, False, True):
        raise Invalid(f"{name!r} must be true or false, not {shown(value)}.")
    return bool(value)


def label(value: object) -> str:
    return _label(str(value) if type(value) is int else text(value, "a label"))


@lru_cache(maxsize=1024)
def _label(value: str) -> str:
    if not (name := unicodedata.normalize("NFC", value.strip())):
        raise Invalid("an entity has an empty label.")
    if len(name) > MAX_LABEL_CHARACTERS:
        raise Invalid(f"the label {shown(name)} is longer than the limit of {MAX_LABEL_CHARACTERS} characters.")
    if any(unicodedata.category(character) == "Cc" for character in name):
        raise Invalid(f"the label {shown(name)} has a control character.")
    return name


def identifier(record: Record, *names: str) -> str | None:
    return next((text(str(record[name]), name) for name in names if record.get(name) not in (None, "")), None)
