"""What the steps have in common that train a few recognisers, each in one process."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cnl_ray.config import OptimiserSettings, Settings, VoterSettings
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.step import Pieces
from cnl_ray.files import Location
from cnl_ray.steps.fine_tuning import sample_rows

if TYPE_CHECKING:
    from cnl_ray.models.training.loop import Course


class Members(Pieces[int]):
    place, trains = "models", True

    def configure(self, settings: Settings) -> None:
        self.max_sentences = settings.tagger.max_sentences
        self.precision, self.seed = settings.training.precision, settings.seed

    def members(self, root: Location) -> list[Location]:
        return [self.folder_in(root) / str(index) for index in self.pieces()]

    def sentences(self) -> list[Sentence]:
        return list(map(Sentence.from_row, sample_rows(self, self.seed, "tagger", "train", self.max_sentences)))

    def course(self, index: int) -> tuple[Course, int]:
        """With the number of sentences that it was offered."""
        raise NotImplementedError

    def __call__(self, index: int) -> int:
        if (done := self.folder / f"{index}.done").exists() and (self.folder / str(index)).exists():
            return len(self.sentences())
        from cnl_ray.models.training.loop import fit_alone

        done.delete()
        course, sentences = self.course(index)
        fit_alone(course, self.space.training, self.scratch_of(index, self.space), self.folder / str(index))
        done.write_bytes(b"")
        return sentences


def like_the_tagger(settings: Settings, steps: int | None) -> VoterSettings:
    """Its encoder and rates, for that many steps or else a voter's. A new head needs a rate of its own."""
    own = settings.tagger.model_dump(include=set(OptimiserSettings.model_fields))
    head = settings.tagger.head_learning_rate or settings.voter.head_learning_rate
    changes = {"batch_size": max(2, own["batch_size"]), "steps": steps, "head_learning_rate": head}
    return VoterSettings.model_validate(own | changes)
