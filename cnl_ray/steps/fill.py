"""Has a masked language model say some of a source's words differently. It serves any language that the model knows."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

from cnl_ray.config import Settings
from cnl_ray.core.holes import Hole, draw_holes, refilled
from cnl_ray.core.language import stop_words
from cnl_ray.core.seeding import rng_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.engine.step import Amounts, Work
from cnl_ray.formats import spaced
from cnl_ray.run.shards import Row
from cnl_ray.steps.check import Check
from cnl_ray.steps.drafting import Sampling, set_aside_too_long

if TYPE_CHECKING:
    from cnl_ray.models.generators.filler import Passage


class Fill(Sampling):
    models = {"scorer": "masked"}
    strategy = "fill"

    def configure(self, settings: Settings) -> None:
        super().configure(settings)
        self.fill, self.language = settings.fill, settings.language

    def work(self, rows: float, amounts: Amounts) -> Work:
        samples = rows * self.fill.samples * amounts.boost
        return Work(samples, passes=3 * samples)  # it fills in rounds

    def load(self) -> None:
        from cnl_ray.models.generators.filler import Filler

        self.splitter = Splitter.learn(self.profile.words)
        self.stop_words = stop_words(self.language, self.profile.words)
        self.filler = Filler(self.space.pretrained("scorer"), self.fill.top_k, self.stop_words, self.device)

    def __call__(self, rows: list[Row]) -> list[Row]:
        drafts = [draft for source in rows for draft in self.drafts(source, self.fill.samples)]
        plans = {draft["id"]: self._plan(draft) for draft in drafts}
        drafts, results = set_aside_too_long(drafts, lambda draft: self.filler.fits(plans[draft["id"]][1]), "scorer")
        self.filler.fill([plans[draft["id"]][1] for draft in drafts])
        for draft in drafts:
            holes, passage = plans[draft["id"]]
            words = [passage.pieces[place].lstrip() for place in passage.holes]
            tokens = [self.splitter.split(word) if self.splitter.by_character else [word] for word in words]
            results.append(self.holding(draft, refilled(Sentence.from_row(draft["sources"][0]), holes, tokens)))
        return results

    def _plan(self, draft: Row) -> tuple[list[Hole], Passage]:
        from cnl_ray.models.generators.filler import Passage

        source, rng = Sentence.from_row(draft["sources"][0]), rng_for(self.seed, draft["id"])
        shares = self.fill.share, self.fill.entity_share
        holes = draw_holes(source, self.stop_words, self.splitter.by_character, shares, rng)
        parts, words = list(pairwise(sorted({0, len(source.tokens)}.union(*holes)))), spaced(source)
        return holes, Passage(["".join(words[start:end]) for start, end in parts], list(map(parts.index, holes)), rng)


class CheckFilled(Check):
    """An entity's new words may make it another, or none."""

    def trusted(self, row: Row) -> set[str]:
        return super().trusted(row).intersection(row["sources"][0]["tokens"])
