"""Copies each source with other mentions in it."""

from cnl_ray.config import Settings
from cnl_ray.core.eligibility import left_out_reason
from cnl_ray.core.seeding import rng_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.step import Amounts, Work
from cnl_ray.run.shards import Row
from cnl_ray.steps.drafting import Sampling
from cnl_ray.steps.mentions import Mentions, load_mentions


class Replace(Sampling):
    strategy = "mention"

    def configure(self, settings: Settings) -> None:
        super().configure(settings)
        self.mentions, self.max_depth, self.max_words = (
            settings.mentions,
            settings.data.max_depth,
            settings.data.max_words,
        )

    def work(self, rows: float, amounts: Amounts) -> Work:
        return Work(rows * self.mentions.samples * amounts.boost)

    def load(self) -> None:
        self.pool = load_mentions(self.result(Mentions))

    def __call__(self, rows: list[Row]) -> list[Row]:
        results = []
        for source in rows:
            for draft in self.drafts(source, self.mentions.samples):
                rng = rng_for(self.seed, draft["id"])
                varied = self.pool.vary(Sentence.from_row(source), rng, self.mentions.share, inner=True)
                reason = left_out_reason(varied, self.max_depth, self.max_words)
                results.append(self.holding(draft, varied) | {"reason": reason})
        return results
