"""Scores the members of a vote on dev and weighs them by it, and says who the members are by now."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from cnl_ray.config import Settings
from cnl_ray.core.eligibility import MOST_DEV_SENTENCES
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import Ballot, Readings, error, weighed
from cnl_ray.engine.step import Amounts, Pieces, Step, Work, the
from cnl_ray.files import Json, Location
from cnl_ray.run.models import Model
from cnl_ray.steps.fine_tuning import sample_rows
from cnl_ray.steps.members import Members
from cnl_ray.steps.train_tagger import TrainTagger
from cnl_ray.steps.train_voters import TrainVoters

if TYPE_CHECKING:
    from cnl_ray.models.recognisers.committee import Committee

_RESULT = "ballot.json"


class Weigh(Pieces[int]):
    """Of the tagger and the voters."""

    def configure(self, settings: Settings) -> None:
        self.seed = settings.seed

    def pieces(self) -> list[int]:
        return [0]

    def work(self, rows: float, amounts: Amounts) -> Work:
        return Work(min(amounts.dev, MOST_DEV_SENTENCES))

    def __call__(self, _piece: int) -> int:
        dev = list(map(Sentence.from_row, sample_rows(self, self.seed, "tagger", "dev", MOST_DEV_SENTENCES)))
        (self.folder / _RESULT).write_json(self._judged(dev))
        return len(dev)

    def stored(self, root: Location) -> Json:
        """`ballot`, `dev_f1`, and whether these members are `kept` as the vote."""
        return {"kept": True} | dict((self.folder_in(root) / _RESULT).read_json())

    def _judged(self, dev: list[Sentence]) -> Json:
        ballot, scores = weighed(self._readings(vote_of(self), dev), dev)
        return {"ballot": ballot._asdict(), "dev_f1": scores}

    def _readings(self, model: Model, dev: list[Sentence]) -> Readings:
        return committee_of(self, model).readings([sentence.tokens for sentence in dev])


class Reweigh(Weigh):
    """Of the members that the first step it reads has trained. They replace the earlier ones."""

    def members(self, root: Location) -> list[Location]:
        return the(self.reads, Members).members(root)

    def _judged(self, dev: list[Sentence]) -> Json:
        ballot, scores = weighed(readings := self._readings(Model(self.members(self.space.root)), dev), dev)
        return {"ballot": ballot._asdict(), "dev_f1": scores, "kept": self._is_kept(error(ballot, readings, dev), dev)}

    def _is_kept(self, own_error: float, dev: list[Sentence]) -> bool:
        return True


class Challenge(Reweigh):
    """They replace the earlier ones only where their probabilities are nearer the truth."""

    def _is_kept(self, own_error: float, dev: list[Sentence]) -> bool:
        before = vote_of(self)
        return own_error < error(before.ballot or Ballot(), self._readings(before, dev), dev)


def latest_vote(steps: Iterable[Step], root: Location, tagger: Location | str) -> Model:
    """After these steps, which come in running order."""
    members, ballot = [tagger], Ballot()
    for step in steps:
        if isinstance(step, TrainVoters):
            members += step.members(root)
        elif isinstance(step, Weigh) and (stored := step.stored(root))["kept"]:
            members = [*step.members(root)] if isinstance(step, Reweigh) else members
            ballot = Ballot(**stored["ballot"])
    return Model(members, ballot)


def vote_of(step: Step) -> Model:
    training = step.earlier(TrainTagger)
    tagger = step.space.models["tagger"] if training and training.brought else step.result(TrainTagger)
    return latest_vote(step.ancestors.values(), step.space.root, tagger)


def committee_of(step: Step, model: Model | None = None) -> Committee:
    from cnl_ray.models.recognisers.committee import Committee

    model = model or vote_of(step)
    first, *others = model.local(step.space.fetch)
    return Committee(first, others, step.device, model.ballot)
