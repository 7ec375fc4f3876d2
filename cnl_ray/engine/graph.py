"""Steps and what they read: which are needed, and which run together."""

from collections.abc import Mapping, Sequence

from cnl_ray.config import Settings
from cnl_ray.engine.step import Map, SomeStep, Step


class Graph:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._steps: list[Step] = []

    def add(
        self,
        name: str,
        kind: type[SomeStep],
        rows: Sequence[Step | None] | Mapping[str, Step | None] = (),
        reads: Sequence[Step | None] = (),
        on: object = True,
    ) -> SomeStep | None:
        """None where it is switched off, or all the steps whose rows it takes are. Others that are off are ignored."""
        named = rows if isinstance(rows, Mapping) else {step.name: step for step in rows if step}
        taken = {key: step for key, step in named.items() if step}
        if not on or (rows and not taken):
            return None
        self._steps.append(added := kind(name, self._settings, taken, list(filter(None, reads))))
        return added

    def leading_to(self, last: Step | None) -> list[Step]:
        """The steps that it needs, and itself, in running order."""
        needed = [step for step in self._steps if last and (step is last or step.name in last.ancestors)]
        return [step for batch in batches(needed) for step in batch]


def batches(steps: Sequence[Step]) -> list[list[Step]]:
    """The steps that run together: maps that follow each other, and trainings that need nothing of each other."""
    left, found = list(steps), []
    while left:
        batch = [left.pop(0)]
        for step in list(left):
            goes_on = isinstance(batch[-1], Map) and not batch[-1].ends_stream
            follows = goes_on and isinstance(step, Map) and [*step.taken.values()] == batch[-1:]
            unmet = [other for other in (step.reads if follows else step.needs) if other in (*batch, *left)]
            if (follows or (step.trains and batch[0].trains)) and not unmet:
                batch.append(step)
                left.remove(step)
        found.append(batch)
    return found


def pooled(steps: Sequence[Step]) -> list[list[Step]]:
    """The batches that need workers of their own."""
    return [batch for batch in batches(steps) if isinstance(batch[0], Map) or batch[0].needed_models]
