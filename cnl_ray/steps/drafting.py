"""What the maps that make or judge candidates have in common."""

from collections.abc import Callable
from functools import cached_property

from cnl_ray.config import Settings
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.value import samples_for
from cnl_ray.engine.step import Map, Step
from cnl_ray.run.profile import Profile
from cnl_ray.run.shards import Row
from cnl_ray.steps.gold import Gold


class WithProfile(Step):
    @cached_property
    def profile(self) -> Profile:
        return Profile.load(self.result(Gold))


class Drafting(WithProfile, Map):
    def holding(self, row: Row, sentence: Sentence) -> Row:
        """The candidate with this sentence, and the few numbers that selection reads of it."""
        rarest = min((self.profile.types[entity.type], entity.type) for entity in sentence.entities)[1]
        return row | {
            "tokens": list(sentence.tokens),
            "entities": [entity._asdict() for entity in sentence.entities],
            "group": seed_for(sentence.depth, rarest, row["strategy"]),
            "entity_count": len(sentence.entities),
            "nested": len(sentence.nested_entities()),
        }


class Sampler(WithProfile):
    """Makes several candidates of each source."""

    strategy: str

    def configure(self, settings: Settings) -> None:
        self.rare_boost, self.seed = settings.selection.rare_boost, settings.seed

    def drafts(self, source: Row, samples: int) -> list[Row]:
        count = samples_for(Sentence.from_row(source), samples, self.profile.types, self.rare_boost)
        sources: Row = {"sources": [source | {"keywords": []}]}
        return [provenance(source, f"{self.strategy}-{sample}", self.strategy) | sources for sample in range(count)]


class Sampling(Sampler, Drafting):
    def carry(self, rejected: Row) -> Row:
        return self.drafts(rejected, 1)[0] | outcome(rejected)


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
