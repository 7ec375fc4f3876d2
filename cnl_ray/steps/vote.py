"""Scores the tagger, the voters and their vote on dev, and weighs them by it."""

from typing import Any

from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import Ballot, weighed
from cnl_ray.engine.work import SmallTrainings, Work
from cnl_ray.files import Location
from cnl_ray.steps.fine_tuning import MOST_DEV_SENTENCES, sample_rows

_RESULT = "ballot.json"


class Vote(SmallTrainings):
    settings, place = ("voter.count", "seed"), "work"

    @classmethod
    def pieces(cls, options: Any) -> list[int]:
        return [0]

    def __call__(self, _piece: int) -> int:
        dev = list(map(Sentence.from_row, sample_rows(self, "tagger", "dev", MOST_DEV_SENTENCES)))
        ballot, scores = weighed(committee_of(self).readings([sentence.tokens for sentence in dev]), dev)
        (self.folder / _RESULT).write_json({"ballot": ballot._asdict(), "dev_f1": scores})
        return len(dev)


def committee_of(work: Work) -> Any:
    from cnl_ray.models.taggers.committee import Committee

    voters = [f"{work.trained('voters')}/{index}" for index in range(work.options.voter.count)]
    ballot = read_ballot(work.result("vote"))[0] if "vote" in work.step.ancestors else None
    return Committee(work.trained("tagger"), voters, work.device, ballot)


def read_ballot(folder: Location) -> tuple[Ballot, dict[str, float]]:
    stored = (folder / _RESULT).read_json()
    return Ballot(**stored["ballot"]), stored["dev_f1"]
