"""All that a step's files depend on. Its manifest keeps that, so a rerun can tell what changed."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

from cnl_ray.config import FIELDS, Role, Values

Input: TypeAlias = Literal["gold", "test", "text", "names", "related", "answers"]
INPUT_NAMES: dict[Input, str] = {
    "gold": "train or dev",
    "test": "test",
    "text": "unlabelled",
    "names": "names",
    "related": "related",
    "answers": "answers'",
}


class Origin(NamedTuple):
    version: int
    options: Values
    models: Mapping[Role, str]  # identities
    inputs: Mapping[Input, str]  # hashes of the user's files
    after: Mapping[str, str]  # fingerprints of the steps that it needs

    def changes_since(self, old: "Origin") -> list[str]:
        """In words. A setting that is newer than the old manifest had its class's default then."""
        before = {name: FIELDS[name].default for name in self.options.keys() & FIELDS.keys()} | dict(old.options)
        changes = ["this release does it differently"] * (self.version != old.version)
        changes += [
            f"{name} was {before.get(name)} and is {value}"
            for name, value in self.options.items()
            if before.get(name) != value
        ]
        changes += [f"{role}.model changed" for role, own in self.models.items() if old.models.get(role) != own]
        changes += [
            f"the {INPUT_NAMES[name]} data changed" for name, own in self.inputs.items() if old.inputs.get(name) != own
        ]
        if earlier := [name for name in {**old.after, **self.after} if old.after.get(name) != self.after.get(name)]:
            changes.append(f"it depends on {', '.join(earlier)}")
        return changes or ["its options changed"] * bool(old.options and not self.options)
