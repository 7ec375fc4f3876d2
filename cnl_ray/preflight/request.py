"""What the user asks for now, over what the run was given before."""

import logging
from collections.abc import Collection
from dataclasses import dataclass

from cnl_ray.config import FILE_KEYS, TEMPLATES, Values, keys_in, read_config, resolve, storable, with_implied, without
from cnl_ray.core.errors import InputError
from cnl_ray.core.language import is_english
from cnl_ray.files import Json, Location
from cnl_ray.formats import FORMATS
from cnl_ray.run import migration
from cnl_ray.run.folder import CONFIG, MARKER, RunFolder, looks_like_a_run

log = logging.getLogger(__name__)
# The job chooses the latter by the former, unless the user has.
_FOLLOWERS = {
    "language": (*TEMPLATES, "fill.samples", "writer.samples"),
    "generator.model": (*TEMPLATES, "fill.samples"),
    "writer.model": ("writer.samples",),
    "writer.url": ("writer.samples",),
    "data.names": ("mentions.samples",),
    "harvest.as_silver": ("harvest.sentences",),
}
_OF_THE_DATA = {"export", *keys_in("data")} - {"data.max_depth"}  # no preset has a say in these
_UNANNOUNCED = ("out", "preset", "language", "data.train")


def with_config(path: str, given: Values, unset: Collection[str] = ()) -> Json:
    """A run's own config.toml stands for that run, wherever it has been moved, unless `out` names another."""
    file = Location.parse(path)
    is_record = file.name == CONFIG and ((file.parent / MARKER).exists() or looks_like_a_run(file.parent))
    if is_record and Location.parse(str(given.get("out") or file.parent.uri)).path == file.parent.path:
        read_config(path)
        return {"out": file.parent.uri, **given}
    values = without(migration.config(read_config(path)), _keys(unset))
    return {**values, **given} | (
        {"given": [*set(values["given"]) - _keys(unset), *given]} if "given" in values else {}
    )


def _keys(names: Collection[str]) -> frozenset[str]:
    return frozenset(with_implied({key: None for name in names for key in keys_in(name)}))


def _differs(given: object, stored: object) -> bool:
    """A run stores a local path as an absolute one."""
    is_local = isinstance(given, str) and "://" not in given
    return storable(given) != stored and not (is_local and Location.parse(str(given)).path == stored)


@dataclass(frozen=True)
class Request:
    given: Values  # by this command
    stored: Values  # the run's record, without what the user has unset
    chosen_before: frozenset[str]
    unset: frozenset[str] = frozenset()

    @classmethod
    def on(cls, run: RunFolder, given: Values, unset: Collection[str] = ()) -> "Request":
        dropped = _keys(unset)
        if not (run.is_run and run.config.exists()):
            if run.gold.files() and "data.train" not in given:
                raise InputError(f"{run.config}: is gone. Give the run's first command again.")
            return cls(given, {}, frozenset(), dropped)
        settings, chosen = run.recorded()
        count = given.get("selection.count", settings.selection.count)
        if "selection.keep_rate" in given and "selection.count" not in given and count:
            given = {**given, "selection.count": 0}  # which would win over the rate
        if "selection.count" in dropped or (count != settings.selection.count and not run.is_complete):
            dropped |= {"selection.oversample"}  # a finished run keeps the candidates that it has
        exported = [entry.base_name for entry in run.export.entries() if entry.base_name in FORMATS]
        stored = without(settings.flat() | {"export": list(dict.fromkeys([*settings.export, *exported]))}, dropped)
        if more := resolve({"preset": "quick", **given}).export:
            given = {**given, "export": list(dict.fromkeys([*stored.get("export", ()), *more]))}
        if kept := sorted(key for key in chosen - dropped - given.keys() if key not in _UNANNOUNCED):
            log.info(f"The run keeps what it was given: {', '.join(kept)}. --unset KEY drops one.")
        return cls(given, stored, chosen - dropped, dropped)

    @property
    def chosen(self) -> frozenset[str]:
        """Of a copied record, only what its own run was given."""
        listed = self.given.get("given")
        return self.chosen_before.union(listed if isinstance(listed, list) else self.given).difference(FILE_KEYS)

    @property
    def values(self) -> Json:
        """Before preset and language are settled."""
        return {**self.stored, **self.given}

    def under(self, preset: str, language: str) -> Json:
        """The values that stand. With another preset, or the other set of its models, those are the user's alone."""
        given, stored = {**self.given, "preset": preset, "language": language}, self.stored
        old_language = str(stored.get("language", language))
        is_same = stored.get("preset") == preset and is_english(old_language) == (
            language == "auto" or is_english(language)
        )
        changed = [
            key for key in _FOLLOWERS if key in self.unset or (key in given and _differs(given[key], stored.get(key)))
        ]
        open_again = (
            {key for cause in changed for key in _FOLLOWERS[cause]} if is_same else stored.keys() - _OF_THE_DATA
        )
        return without(stored, open_again - self.chosen_before) | given
