"""Adds `pll`: the mean log-probability of a sentence's subwords."""

from cnl_ray.engine.work import Map
from cnl_ray.steps.drafting import set_aside_too_long
from cnl_ray.store.shards import Row


class Score(Map):
    settings = ("scorer",)
    models = {"scorer": "masked"}
    cost = 2.0

    def load(self) -> None:
        from cnl_ray.models.scorer import Scorer

        options = self.options.scorer
        self.scorer = Scorer(self.space.pretrained("scorer"), options.stride, self.device, options.int8)

    def __call__(self, rows: list[Row]) -> list[Row]:
        rows, results = set_aside_too_long(rows, lambda row: self.scorer.fits(row["tokens"]), "scorer")
        scores = self.scorer.score([row["tokens"] for row in rows])
        return results + [row | {"pll": pll} for row, pll in zip(rows, scores, strict=True)]
