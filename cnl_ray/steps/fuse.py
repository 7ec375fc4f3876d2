"""Turns each source into its templates: some of it alone, some fused with one like it, some with new mentions."""

import random

from cnl_ray.core import cnlc, markup
from cnl_ray.core.mentions import moved_context
from cnl_ray.core.seeding import rng_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.template import draw_template, fuse
from cnl_ray.core.value import samples_for
from cnl_ray.steps.drafting import Drafting, outcome, provenance
from cnl_ray.steps.mentions import load_mentions
from cnl_ray.store.shards import Row

_MENTION_DRAWS = 10


class Fuse(Drafting):
    settings = (
        *("generation.plain", "generation.fused", "generation.new_mentions"),
        *("keywords.mask_mean", "mentions.share", "selection.rare_boost", "seed"),
    )

    def load(self) -> None:
        if self.options.generation.new_mentions:
            self.mentions = load_mentions(self.result("mentions"))

    def __call__(self, rows: list[Row]) -> list[Row]:
        return [draft for source in rows for draft in self._drafts(source, source["partners"])]

    def carry(self, rejected: Row) -> Row:
        return provenance(rejected, 0, "template") | outcome(rejected)

    def _drafts(self, source: Row, partners: list[Row]) -> list[Row]:
        settings, options, drafts = self.options, self.options.generation, []
        wanted = {"template": options.plain, "fusion": options.fused, "mention_template": options.new_mentions}
        sentence, boost = Sentence.from_row(source), settings.selection.rare_boost
        counts = {name: samples_for(sentence, count, self.profile.types, boost) for name, count in wanted.items()}
        for sample, strategy in enumerate(name for name, count in counts.items() for _ in range(count)):
            rng = rng_for(settings.seed, source["number"], sample)
            partner = partners[sample % len(partners)] if strategy == "fusion" and partners else None
            varied = self._varied(source, rng) if strategy == "mention_template" else None
            parts = [source, partner] if partner else [source]
            templates = [
                draw_template(Sentence.from_row(part), part["keywords"], settings.keywords.mask_mean, rng)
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
            varied = self.mentions.vary(sentence, rng, self.options.mentions.share, inner=True)
            if self.profile.labels.keys() >= set(cnlc.encode(varied)):
                return varied.to_row() | {"keywords": moved_context(source["keywords"], sentence, varied)}
        return None
