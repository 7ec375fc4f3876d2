"""What is wrong with an input: faults that cost a record, and warnings that do not."""

import logging
import re
from collections import Counter
from typing import NamedTuple

from cnl_ray.core.errors import InputError

log = logging.getLogger("cnl_ray")

MAX_LISTED = 1000
_PLACES_SHOWN = 3
_PARTICULARS = re.compile(r"""(?<!\w)(['"]).*?(?:\1(?!\w)|…)|\(.*?\)|\d+""")  # what differs between like messages


class Invalid(Exception):
    """A record cannot be read. Each argument is a cause, or a (line, cause) where the record has several lines."""


def shown(value: object) -> str:
    """A value from a user's file, short and printable enough for a message."""
    text = repr(value[:80] if isinstance(value, str) else value)
    return text if len(text) <= 60 else text[:59] + "…"


class Problems:
    """Counts every problem of a corpus and lists the first ones."""

    def __init__(self, skip_invalid: bool = False, quiet: bool = False) -> None:
        self.skip_invalid, self.quiet = skip_invalid, quiet
        self.skipped, self.flag = 0, "--format"  # the option that messages advise
        self.warnings = Counter[str]()
        self.readings: dict[str, str] = {}  # each way in which files were read, with the first such file
        self._listed: dict[str, list[dict[str, object]]] = {"invalid": [], "warnings": []}
        self._untold: dict[str, list[tuple[Place, str]]] = {}  # the first of each group of like warnings
        self._repeats = Counter[str]()

    def warn(self, place: "Place", kind: str, message: str) -> None:
        self.warnings[kind] += 1
        self._list("warnings", place, kind=kind, message=message)
        self._hold(place, message)

    def reject(self, faults: list[tuple["Place", str]]) -> None:
        """Stop at a bad record, or count it as skipped."""
        if not self.skip_invalid:
            raise InputError(f"{faults[0][0]}: {faults[0][1].replace('--format', self.flag)}") from None
        self.skipped += 1
        for place, message in faults:
            self._list("invalid", place, message=message)
            self.announce(place, message)

    def announce(self, place: "Place", fault: str) -> None:
        self._hold(place, f"{fault} Skipped.")

    def tell(self) -> None:
        """Log the warnings so far: one that repeats once, with its count and its first places."""
        for key, ((first, message), *others) in self._untold.items():
            places = "".join(f", {place}" for place, _ in others if place != first)
            count = self._repeats.pop(key)
            log.warning("%s: %s%s", first, message, f" ({count:,} times; first at {first}{places})" * (count > 1))
        self._untold.clear()

    def listed(self, name: str) -> list[dict[str, object]]:
        return self._listed[name]

    def to_json(self) -> dict[str, object]:
        return {"skipped": self.skipped, "warning_counts": dict(self.warnings)} | self._listed

    def _list(self, name: str, place: "Place", **facts: str) -> None:
        if len(self._listed[name]) < MAX_LISTED:
            self._listed[name].append({"file": place.file, "line": place.line, "record": place.record, **facts})

    def _hold(self, place: "Place", message: str) -> None:
        self._repeats[key := _PARTICULARS.sub("", message)] += 1
        if not self.quiet and self._repeats[key] <= _PLACES_SHOWN:
            self._untold.setdefault(key, []).append((place, message.replace("--format", self.flag)))


class Place(NamedTuple):
    """Where in an input we are, and whom to tell about it."""

    problems: Problems
    file: str
    line: int | None = None
    record: int | None = None  # in a JSON array, which may be all on one line

    def __str__(self) -> str:
        return self.file + (f":{self.line}" if self.line else "") + (f": record {self.record}" if self.record else "")

    def at(self, line: int | None, record: int | None = None) -> "Place":
        return Place(self.problems, self.file, line, record) if line or record else self

    def read_as(self, description: str) -> None:
        self.problems.readings.setdefault(description, self.file)

    def warn(self, kind: str, message: str) -> None:
        self.problems.warn(self, kind, message)

    def reject(self, error: Invalid) -> None:
        self.problems.reject([(self, c) if isinstance(c, str) else (self.at(c[0]), c[1]) for c in error.args])
