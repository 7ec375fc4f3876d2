"""Each member of the vote learns on from the answers. It always starts from before any answer, so rounds add up."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cnl_ray.config import Settings
from cnl_ray.core.questions import lesson
from cnl_ray.core.seeding import rng_for, sample_stream, seed_for
from cnl_ray.run import shards
from cnl_ray.steps.answered import Answered, answers_in
from cnl_ray.steps.members import Members, like_the_tagger
from cnl_ray.steps.weigh import committee_of, vote_of

if TYPE_CHECKING:
    from cnl_ray.models.training.loop import Course


class Teach(Members):
    models = {"tagger": "encoder"}

    def configure(self, settings: Settings) -> None:
        super().configure(settings)
        self.count, self.tagger = 1 + settings.voter.count, like_the_tagger(settings, settings.answers.needed_steps)

    def pieces(self) -> list[int]:
        return list(range(self.count))

    def course(self, index: int) -> tuple[Course, int]:
        from cnl_ray.models.recognisers.courses import further_course

        gold, committee, seed = self.sentences(), committee_of(self), seed_for(self.seed, self.name, index)
        most = self.tagger.steps_for(len(gold)) * self.tagger.batch_size // 2
        rows = sample_stream(shards.read_rows(self.result(Answered)), most, rng_for(seed))
        readings, threshold = committee.read([row["tokens"] for row in rows]), committee.ballot.threshold
        lessons = [lesson(spans, answers_in(row), threshold) for row, spans in zip(rows, readings, strict=True)]
        del committee  # before the learner is loaded
        folder = vote_of(self).local(self.space.fetch)[index]
        return further_course(folder, self.tagger, gold, lessons, seed), len(gold)
