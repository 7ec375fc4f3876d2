"""Has the vote label the words that lie in no entity yet, and adds `doubt` and the spans that it doubts."""

from cnl_ray.config import Settings
from cnl_ray.core.eligibility import left_out_reason
from cnl_ray.core.questions import corrected, least_certain
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import relabel
from cnl_ray.run import shards
from cnl_ray.run.shards import Row
from cnl_ray.steps.answered import answers_in
from cnl_ray.steps.drafting import Drafting, set_aside_too_long
from cnl_ray.steps.weigh import committee_of


class Label(Drafting):
    schema = shards.LABELLED

    def configure(self, settings: Settings) -> None:
        self.max_depth = settings.data.max_depth

    def load(self) -> None:
        self.committee = committee_of(self)

    def __call__(self, rows: list[Row]) -> list[Row]:
        rows, results = set_aside_too_long(rows, lambda row: self.committee.tagger.fits(row["tokens"]), "tagger")
        for row, reading in zip(rows, self.committee.read([row["tokens"] for row in rows]), strict=True):
            spans = corrected(reading, answers := answers_in(row))
            sentence, doubt = relabel(Sentence.from_row(row), spans, self.committee.ballot.threshold)
            reason = left_out_reason(sentence, self.max_depth, len(sentence.tokens))
            reason = None if answers and not sentence.entities else reason  # that it has none is what it teaches
            found = {"doubt": doubt, "doubts": [span._asdict() for span in least_certain(spans)], "reason": reason}
            results.append((self.holding(row, sentence) if sentence.entities else row) | found)
        return results


class LabelText(Label):
    """Of the user's own text, which `suggest` and `review` read too."""


class LabelWritten(Label):
    """Of the writer's sentences, which `review` asks about where there is no text."""
