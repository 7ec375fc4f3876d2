"""Trains the voters: span classifiers that label new text beside the tagger."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cnl_ray.config import Settings
from cnl_ray.core.mentions import replaced_mentions
from cnl_ray.core.seeding import seed_for
from cnl_ray.steps.members import Members

if TYPE_CHECKING:
    from cnl_ray.models.training.loop import Course


class TrainVoters(Members):
    models = {"voter": "encoder"}

    def configure(self, settings: Settings) -> None:
        super().configure(settings)
        self.voter = settings.voter

    def pieces(self) -> list[int]:
        return list(range(self.voter.count))

    def course(self, index: int) -> tuple[Course, int]:
        """Half of each batch has replaced mentions, which makes a voter read the context."""
        from cnl_ray.models.recognisers.courses import recogniser_course

        gold, seed = self.sentences(), seed_for(self.seed, "voter", index)
        name = self.space.pretrained("voter")
        return recogniser_course(name, self.voter, gold, replaced_mentions(gold, seed), seed), len(gold)
