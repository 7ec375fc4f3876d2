"""The file of `--types`: a line for each type, with what it means."""

import unicodedata
from collections.abc import Collection

import regex

from cnl_ray.core.errors import InputError
from cnl_ray.formats import Problems, fields
from cnl_ray.formats.containers.discovery import find_sources
from cnl_ray.formats.options import Options
from cnl_ray.formats.problems import Invalid, shown


def read_descriptions(path: str, types: Collection[str]) -> dict[str, str]:
    """In the order of `types`. A colon, a tab or the like follows the type, and spreadsheets add quotes."""
    layout = regex.compile(r'"?(\L<types>)"?(?:\s*[\t:=,;]|\s+[-–—]?)[\s"]*+(.*?\w.*?)"?', types=list(types))
    found: dict[str, str] = {}
    for source in find_sources(path, Options(), Problems()):
        place = source.place
        try:
            for number, raw in source.lines():
                place = source.place.at(number)
                line = unicodedata.normalize("NFC", fields.text(raw, "a line")).strip()
                if described := layout.fullmatch(line):
                    if described[1] in found:
                        raise Invalid(f"{shown(described[1])} is described twice.")
                    found[described[1]] = described[2]
                elif line and not line.startswith("#"):
                    raise Invalid(f"expected one of {', '.join(types)}, a colon and a description, not {shown(line)}.")
        except Invalid as error:
            place.reject(error)
    if lacking := [name for name in types if name not in found]:
        raise InputError(f"{path}: has no line for {', '.join(lacking)}. Add such as `{lacking[0]}: what it means`.")
    return {name: found[name] for name in types}
