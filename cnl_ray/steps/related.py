"""An encoder learns a related corpus, with that corpus's own types. Recognisers that start from it then learn gold."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cnl_ray.config import Settings
from cnl_ray.core.mentions import replaced_mentions
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.step import Source
from cnl_ray.inputs import Inputs
from cnl_ray.run import shards
from cnl_ray.steps.members import Members, like_the_tagger

if TYPE_CHECKING:
    from cnl_ray.models.training.loop import Course

_SHARD = 4096


class Related(Source[Inputs]):
    inputs = ("related",)

    def __call__(self, inputs: Inputs) -> int:
        return shards.write_split(map(Sentence.to_row, inputs.related), shards.SENTENCES, self.folder, "train", _SHARD)


class LearnRelated(Members):
    """It reads no gold, so later rounds keep it."""

    models, place = {"tagger": "encoder"}, "work"

    def configure(self, settings: Settings) -> None:
        super().configure(settings)
        self.tagger = like_the_tagger(settings, settings.related.steps)

    def pieces(self) -> list[int]:
        return [0]

    def course(self, index: int) -> tuple[Course, int]:
        from cnl_ray.models.recognisers.courses import recogniser_course

        name, sentences = self.space.pretrained("tagger"), self.sentences()
        return recogniser_course(name, self.tagger, sentences, [], seed_for(self.seed, "related")), len(sentences)


class TrainAfterRelated(Members):
    """As many as the tagger and the voters, whose place they take if dev prefers them. Each trains as a voter does."""

    models = {"tagger": "encoder"}

    def configure(self, settings: Settings) -> None:
        super().configure(settings)
        self.count = 1 + settings.voter.count
        self.tagger = like_the_tagger(settings, settings.voter.steps)

    def pieces(self) -> list[int]:
        return list(range(self.count))

    def course(self, index: int) -> tuple[Course, int]:
        from cnl_ray.models.recognisers.courses import recogniser_course

        name, gold, seed = f"{self.trained(LearnRelated)}/0", self.sentences(), seed_for(self.seed, self.name, index)
        return recogniser_course(name, self.tagger, gold, replaced_mentions(gold, seed), seed), len(gold)
