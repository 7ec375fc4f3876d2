"""What every stage has in common. A stage loads its models once."""

from collections.abc import Callable
from typing import ClassVar

import pyarrow as pa
import torch

from cnl_ray.core.filters import text_key
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.pipeline.job import Job
from cnl_ray.store import shards
from cnl_ray.store.profile import Profile
from cnl_ray.store.shards import Row


class Stage:
    """Maps rows to rows. It sees no rejected row, and may not change the rows that it is given."""

    schema: ClassVar[pa.Schema] = shards.DRAFTS

    def __init__(self, job: Job, device: torch.device) -> None:
        self.settings = job.settings
        self.profile = Profile.load(job.folder("gold"))

    def __call__(self, rows: list[Row]) -> list[Row]:
        raise NotImplementedError

    def carry(self, rejected: Row) -> Row:
        """A rejected row as this stage's output."""
        return rejected

    def holding(self, row: Row, sentence: Sentence) -> Row:
        """The candidate with this sentence, and the few numbers that selection reads of it."""
        rarest = min((self.profile.types[entity.type], entity.type) for entity in sentence.entities)[1]
        return row | {
            "tokens": list(sentence.tokens),
            "entities": [entity._asdict() for entity in sentence.entities],
            "key": text_key(sentence.tokens),
            "group": seed_for(sentence.depth, rarest, row["strategy"]),
            "entity_count": len(sentence.entities),
            "nested": len(sentence.nested_entities()),
        }


def provenance(source: Row, sample: int | str, strategy: str) -> Row:
    return {"id": f"silver-{source['number']}-{sample}", "source_id": source["id"], "strategy": strategy}


def outcome(rejected: Row) -> Row:
    return {"reason": rejected["reason"], "detail": rejected["detail"]}


def set_aside_too_long(rows: list[Row], fits: Callable[[Row], bool], model: str) -> tuple[list[Row], list[Row]]:
    verdicts = [fits(row) for row in rows]
    too_long = {"reason": "too_long", "detail": f"for the {model}"}
    return (
        [row for row, fitting in zip(rows, verdicts, strict=True) if fitting],
        [row | too_long for row, fitting in zip(rows, verdicts, strict=True) if not fitting],
    )
