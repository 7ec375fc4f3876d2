"""Adds `pll`: the mean log-probability of a sentence's subwords."""

from collections import defaultdict

from cnl_ray.config import Settings
from cnl_ray.engine.step import Amounts, Map, Work
from cnl_ray.run.shards import Row
from cnl_ray.steps.drafting import set_aside_too_long
from cnl_ray.steps.generate import Generate

_USUAL_SUBWORDS = 30


class Score(Map):
    models = {"scorer": "masked"}
    cost = 2.0

    def configure(self, settings: Settings) -> None:
        self.stride, self.int8 = settings.scorer.stride, settings.scorer.int8

    def work(self, rows: float, amounts: Amounts) -> Work:
        return Work(rows, passes=rows * (self.stride or _USUAL_SUBWORDS))

    def load(self) -> None:
        from cnl_ray.models.scorer import Scorer

        self.scorer = Scorer(self.space.pretrained("scorer"), self.stride, self.device, self.int8)

    def __call__(self, rows: list[Row]) -> list[Row]:
        rows, results = set_aside_too_long(rows, lambda row: self.scorer.fits(row["tokens"]), "scorer")
        sentences = [row["tokens"] for row in rows]
        is_new = self.earlier(Generate)  # new labels give another generator, which writes other words
        scores = self.scorer.score(sentences) if is_new else self.memory.each(self._unpadded, sentences)
        return results + [row | {"pll": pll} for row, pll in zip(rows, scores, strict=True)]

    def _unpadded(self, sentences: list[list[str]]) -> list[float]:
        """Padding would make a score depend on the sentences beside it. A GPU needs the large batches more."""
        if self.scorer.device.type != "cpu":
            return self.scorer.score(sentences)
        by_length, scores = defaultdict[int, list[int]](list), dict[int, float]()
        for place, tokens in enumerate(sentences):
            by_length[len(self.scorer.subwords.encode_prose(tokens).ids)].append(place)
        for places in by_length.values():
            scores |= zip(places, self.scorer.score([sentences[place] for place in places]), strict=True)
        return [scores[place] for place in range(len(sentences))]
