"""Steps and what they read: which are needed, which run together, and when one must run again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from cnl_ray.config import ADDED, Settings
from cnl_ray.core.seeding import fingerprint
from cnl_ray.engine.work import Map, SmallTrainings, Training, Work


@dataclass(frozen=True, eq=False)
class Step:
    name: str
    work: type[Work]
    rows: Mapping[str, Step]  # whose shards it takes
    reads: Sequence[Step]  # what else it needs
    options: Any
    values: Mapping[str, Any]  # the options, as they enter its fingerprint
    brought: bool  # a training whose model the user has trained already

    @property
    def needs(self) -> list[Step]:
        return [*self.rows.values(), *self.reads]

    @cached_property
    def ancestors(self) -> dict[str, Step]:
        return {name: step for need in self.needs for name, step in (need.ancestors | {need.name: need}).items()}

    @property
    def trains(self) -> bool:
        return issubclass(self.work, Training | SmallTrainings)

    @property
    def title(self) -> str:
        return f"train {self.name}" if self.trains and self.work.models else self.name

    @property
    def models(self) -> dict[str, str]:
        """Its own, and those of the trainings that it reads."""
        holders = [*(step for step in self.reads if step.trains), self]
        return {role: kind for step in holders for role, kind in step.work.models.items()}

    def fingerprint(self, earlier: Mapping[str, str], models: Mapping[str, str], *content: str) -> str:
        """From the fingerprints of the steps before it and each model's identity. Resources are no part of it."""
        own = [*content, *(models[role] for role in self.work.models), *([self.values] if self.values else [])]
        return fingerprint(self.name, [earlier[step.name] for step in self.needs], own)


class Graph:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._flat = settings, settings.flat()
        self._steps: list[Step] = []

    def add(
        self,
        name: str,
        work: type[Work],
        rows: Sequence[Step | None] | Mapping[str, Step | None] = (),
        reads: Sequence[Step | None] = (),
        on: object = True,
        brought: bool = False,
    ) -> Step | None:
        """None where it is switched off, or all the steps whose rows it takes are. Others that are off are ignored."""
        named = rows if isinstance(rows, Mapping) else {step.name: step for step in rows if step}
        taken = {key: step for key, step in named.items() if step}
        if not on or (rows and not taken):
            return None
        options = _options(self._settings, work.settings)
        if brought:
            step = Step(name, work, {}, [], options, {}, True)
        else:
            step = Step(name, work, taken, list(filter(None, reads)), options, self._values(work), False)
        self._steps.append(step)
        return step

    def leading_to(self, last: Step | None) -> list[Step]:
        """The steps that it needs, and itself, in running order."""
        needed = [step for step in self._steps if last and (step is last or step.name in last.ancestors)]
        return [step for batch in batches(needed) for step in batch]

    def _values(self, work: type[Work]) -> dict[str, Any]:
        """A model that it loads counts by its identity instead, and a newer setting only once it changes something."""
        keys, uncounted = work.settings, (*(f"{role}.model" for role in work.models), "resources.")
        own = {key: value for key, value in self._flat.items() if key in keys or key.partition(".")[0] in keys}
        return {key: value for key, value in own.items() if not key.startswith(uncounted) and ADDED.get(key) != value}


def _options(settings: Settings, keys: Sequence[str]) -> SimpleNamespace:
    options = SimpleNamespace()
    for key in keys:
        section, _, name = key.rpartition(".")
        holder = vars(options).setdefault(section, SimpleNamespace()) if section else options
        setattr(holder, name, attrgetter(key)(settings))
    return options


def batches(steps: Sequence[Step]) -> list[list[Step]]:
    """The steps that run together: maps that follow each other, and trainings that need nothing of each other."""
    left, found = list(steps), []
    while left:
        batch = [left.pop(0)]
        for step in list(left):
            follows = issubclass(step.work, Map) and issubclass(batch[0].work, Map)
            follows = follows and [*step.rows.values()] == batch[-1:]
            unmet = [other for other in (step.reads if follows else step.needs) if other in (*batch, *left)]
            if (follows or (step.trains and batch[0].trains)) and not unmet:
                batch.append(step)
                left.remove(step)
        found.append(batch)
    return found
