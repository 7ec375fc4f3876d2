"""Trains the voters: span classifiers that label new text beside the tagger."""

from typing import Any

from cnl_ray.core.mentions import replaced_mentions
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.work import SmallTrainings
from cnl_ray.steps.fine_tuning import sample_rows
from cnl_ray.store.shards import Row


class TrainVoters(SmallTrainings):
    settings = ("voter", "tagger.max_sentences", "training.precision", "seed")
    models = {"voter": "encoder"}

    @classmethod
    def pieces(cls, options: Any) -> list[int]:
        return list(range(options.voter.count))

    def course(self, index: int) -> tuple[Any, int]:
        """Half of each batch has replaced mentions, which makes a voter read the context."""
        from cnl_ray.models.taggers.recogniser import recogniser_course

        gold, seed = list(map(Sentence.from_row, self._gold())), seed_for(self.options.seed, "voter", index)
        name = self.space.pretrained("voter")
        return recogniser_course(name, self.options.voter, gold, replaced_mentions(gold, seed), seed), len(gold)

    def __call__(self, index: int) -> int:
        if (done := self.folder / f"{index}.done").exists():
            return len(self._gold())
        from cnl_ray.models.training.loop import fit_alone

        course, sentences = self.course(index)
        fit_alone(course, self.space.training, self.space.scratch(self.step) / str(index), self.folder / str(index))
        done.write_bytes(b"")
        return sentences

    def _gold(self) -> list[Row]:
        return sample_rows(self, "tagger", "train", self.options.tagger.max_sentences)
