"""Has the tagger and the voters label the words that lie in no entity yet, and adds `doubt`."""

from cnl_ray.core.eligibility import left_out_reason
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import relabel
from cnl_ray.steps.drafting import Drafting, set_aside_too_long
from cnl_ray.steps.vote import committee_of
from cnl_ray.store.shards import Row


class Label(Drafting):
    settings = ("voter.count", "data.max_depth")

    def load(self) -> None:
        self.committee = committee_of(self)

    def __call__(self, rows: list[Row]) -> list[Row]:
        rows, results = set_aside_too_long(rows, lambda row: self.committee.tagger.fits(row["tokens"]), "tagger")
        for row, spans in zip(rows, self.committee.read([row["tokens"] for row in rows]), strict=True):
            sentence, doubt = relabel(Sentence.from_row(row), spans, self.committee.ballot.threshold)
            reason = left_out_reason(sentence, self.options.data.max_depth, len(sentence.tokens))
            results.append(
                (self.holding(row, sentence) if sentence.entities else row) | {"doubt": doubt, "reason": reason}
            )
        return results
