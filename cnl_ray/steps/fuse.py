"""Turns each source into its templates: some of it alone, some fused with one like it, some with new mentions."""

import random

from cnl_ray.config import Settings
from cnl_ray.core import cnlc, markup
from cnl_ray.core.mentions import moved_context
from cnl_ray.core.seeding import rng_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.template import draw_template, fuse
from cnl_ray.core.value import samples_for
from cnl_ray.engine.step import Amounts, Work
from cnl_ray.run.shards import Row
from cnl_ray.steps.drafting import Drafting, outcome, provenance
from cnl_ray.steps.mentions import Mentions, load_mentions

_MENTION_DRAWS = 10


class Fuse(Drafting):
    def configure(self, settings: Settings) -> None:
        generation = settings.generation
        self.plain, self.fused, self.new_mentions = generation.plain, generation.fused, generation.new_mentions
        self.mask_mean, self.mention_share = settings.keywords.mask_mean, settings.mentions.share
        self.rare_boost, self.seed = settings.selection.rare_boost, settings.seed

    def work(self, rows: float, amounts: Amounts) -> Work:
        return Work(rows * amounts.boost * (self.plain + 2 * self.fused + self.new_mentions))

    def load(self) -> None:
        if self.new_mentions:
            self.mentions = load_mentions(self.result(Mentions))

    def __call__(self, rows: list[Row]) -> list[Row]:
        return [draft for source in rows for draft in self._drafts(source, source["partners"])]

    def carry(self, rejected: Row) -> Row:
        return provenance(rejected, 0, "template") | outcome(rejected)

    def _drafts(self, source: Row, partners: list[Row]) -> list[Row]:
        wanted = {"template": self.plain, "fusion": self.fused, "mention_template": self.new_mentions}
        sentence, boost, drafts = Sentence.from_row(source), self.rare_boost, []
        counts = {name: samples_for(sentence, count, self.profile.types, boost) for name, count in wanted.items()}
        for sample, strategy in enumerate(name for name, count in counts.items() for _ in range(count)):
            rng = rng_for(self.seed, source["number"], sample)
            partner = partners[sample % len(partners)] if strategy == "fusion" and partners else None
            varied = self._varied(source, rng) if strategy == "mention_template" else None
            parts = [source, partner] if partner else [source]
            templates = [
                draw_template(Sentence.from_row(part), part["keywords"], self.mask_mean, rng)
                for part in ([varied] if varied else parts)
            ]
            template = markup.linearise(fuse(*templates) if partner else templates[0])
            draft = provenance(source, sample, strategy if partner or varied else "template")
            drafts.append(draft | {"partner_id": partner and partner["id"], "template": template, "sources": parts})
        return drafts

    def _varied(self, source: Row, rng: random.Random) -> Row | None:
        """With other mentions, whose labels the generator has tags for."""
        sentence = Sentence.from_row(source)
        for _ in range(_MENTION_DRAWS):
            varied = self.mentions.vary(sentence, rng, self.mention_share, inner=True)
            if self.profile.labels.keys() >= set(cnlc.encode(varied)):
                return varied.to_row() | {"keywords": moved_context(source["keywords"], sentence, varied)}
        return None
