"""The one record that every step and format shares."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Entity(NamedTuple):
    """A typed span in token offsets; `end` is exclusive."""

    start: int
    end: int
    type: str

    def contains(self, other: Entity) -> bool:
        return self.start <= other.start and other.end <= self.end


class Mention(NamedTuple):
    """An entity that a model found: in characters of a text, or in tokens of a list. `end` is exclusive."""

    start: int
    end: int
    type: str
    text: str
    probability: float


def outermost_first(entities: Iterable[Entity]) -> tuple[Entity, ...]:
    """The canonical order, without duplicates: by start, longer spans first, then by type."""
    entities = tuple(entities)
    if len(entities) < 2:
        return entities
    return tuple(sorted(set(entities), key=lambda entity: (entity.start, -entity.end, entity.type)))


@dataclass(frozen=True, slots=True)
class Sentence:
    """Tokens and their entities, which are always held in canonical order."""

    tokens: tuple[str, ...]
    entities: tuple[Entity, ...] = ()
    id: str | None = None
    doc_id: str | None = None
    spaces: tuple[bool, ...] | None = None  # whether a space follows each token, where the file said
    incomplete: bool = False  # the file labelled something here that spans cannot hold
    probabilities: Mapping[Entity, float] | None = field(default=None, compare=False)  # of predicted entities

    def __post_init__(self) -> None:
        object.__setattr__(self, "tokens", tuple(self.tokens))
        object.__setattr__(self, "entities", outermost_first(self.entities))

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Sentence:
        """From a trusted row of our own; users' files go through `formats`, which validates."""
        entities = tuple(Entity(e["start"], e["end"], e["type"]) for e in row["entities"])
        spaces = tuple(row["spaces"]) if row.get("spaces") else None
        return cls(row["tokens"], entities, row.get("id"), row.get("doc_id"), spaces, bool(row.get("incomplete")))

    def to_row(self) -> dict[str, Any]:
        """The native record; optional fields appear only when set."""
        optional = {
            "id": self.id,
            "doc_id": self.doc_id,
            "spaces": None if self.spaces is None else list(self.spaces),
            "incomplete": self.incomplete or None,
        }
        entities = [entity._asdict() for entity in self.entities]
        if self.probabilities:
            entities = [own | {"probability": self.probabilities.get(Entity(**own))} for own in entities]
        row = {"tokens": list(self.tokens), "entities": entities}
        return row | {key: value for key, value in optional.items() if value is not None}

    def words(self, entity: Entity) -> tuple[str, ...]:
        return self.tokens[entity.start : entity.end]

    def types_by_span(self) -> dict[tuple[int, int], tuple[str, ...]]:
        types: dict[tuple[int, int], tuple[str, ...]] = {}
        for start, end, name in self.entities:
            types[start, end] = (*types.get((start, end), ()), name)
        return types

    @property
    def depth(self) -> int:
        """The most entities that cover any one token."""
        if len(self.entities) < 2:
            return len(self.entities)
        edges = sorted([(e.start, 1) for e in self.entities] + [(e.end, -1) for e in self.entities])
        deepest = covering = 0
        for _, change in edges:
            covering += change
            deepest = max(deepest, covering)
        return deepest

    @property
    def crosses(self) -> bool:
        """Whether two entities overlap with neither inside the other."""
        open_ends: list[int] = []
        for entity in self.entities:
            while open_ends and open_ends[-1] <= entity.start:
                open_ends.pop()
            if open_ends and open_ends[-1] < entity.end:
                return True
            open_ends.append(entity.end)
        return False

    def nestings(self) -> list[tuple[Entity, Entity]]:
        """Every (outside, inside) pair. Two labels on one span are no nesting."""
        pairs = []
        enclosing: list[Entity] = []
        for inner in self.entities:
            enclosing = [outer for outer in enclosing if outer.end > inner.start]
            pairs += [(outer, inner) for outer in enclosing if outer.contains(inner) and outer[:2] != inner[:2]]
            enclosing.append(inner)
        return pairs

    def nested_entities(self) -> set[Entity]:
        return {entity for pair in self.nestings() for entity in pair}

    def outermost(self) -> list[Entity]:
        """One entity for each span that lies in no other, left to right."""
        found: list[Entity] = []
        for entity in self.entities:
            if not found or not found[-1].contains(entity):
                found.append(entity)
        return found
