"""Copies each source with other mentions in it."""

from cnl_ray.core.eligibility import left_out_reason
from cnl_ray.core.seeding import rng_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.steps.drafting import Sampling
from cnl_ray.steps.mentions import load_mentions
from cnl_ray.store.shards import Row


class Replace(Sampling):
    settings = ("mentions", "data.max_depth", "data.max_words", "selection.rare_boost", "seed")
    strategy = "mention"

    def load(self) -> None:
        self.mentions = load_mentions(self.result("mentions"))

    def __call__(self, rows: list[Row]) -> list[Row]:
        results, limits = [], self.options.data
        for source in rows:
            for draft in self.drafts(source, self.options.mentions.samples, self.options.selection.rare_boost):
                rng = rng_for(self.options.seed, draft["id"])
                varied = self.mentions.vary(Sentence.from_row(source), rng, self.options.mentions.share, inner=True)
                reason = left_out_reason(varied, limits.max_depth, limits.max_words)
                results.append(self.holding(draft, varied) | {"reason": reason})
        return results
