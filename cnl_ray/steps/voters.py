"""Trains the voters: span classifiers that label new text beside the tagger."""

from typing import Any

from cnl_ray.core.mentions import replaced_mentions
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.work import SmallTrainings
from cnl_ray.steps.fine_tuning import sample_rows


class TrainVoters(SmallTrainings):
    settings = ("voter", "tagger.max_sentences", "training.precision", "seed")
    models = {"voter": "encoder"}

    @classmethod
    def pieces(cls, options: Any) -> list[int]:
        return list(range(options.voter.count))

    def __call__(self, index: int) -> int:
        """Half of each batch has replaced mentions, which makes a voter read the context."""
        gold = list(map(Sentence.from_row, sample_rows(self, "tagger", "train", self.options.tagger.max_sentences)))
        if not (done := self.folder / f"{index}.done").exists():
            from cnl_ray.models.taggers.recogniser import recogniser_course
            from cnl_ray.models.training.loop import fit_alone

            name, seed = self.space.pretrained("voter"), seed_for(self.options.seed, "voter", index)
            course = recogniser_course(name, self.options.voter, gold, replaced_mentions(gold, seed), seed)
            fit_alone(course, self.space.training, self.space.scratch(self.step) / str(index), self.folder / str(index))
            done.write_bytes(b"")
        return len(gold)
