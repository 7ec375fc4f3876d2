"""Rejects generated sentences whose labels the tagger doubts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cnl_ray.config import Settings
from cnl_ray.core import cnlc
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.step import Map
from cnl_ray.run.shards import Row
from cnl_ray.steps.drafting import set_aside_too_long
from cnl_ray.steps.train_tagger import TrainTagger

if TYPE_CHECKING:
    from cnl_ray.models.recognisers.recogniser import Tagging


class Check(Map):
    def configure(self, settings: Settings) -> None:
        self.check = settings.check

    def load(self) -> None:
        from cnl_ray.models.recognisers.recogniser import Recogniser

        self.tagger = None if self.check.mode == "off" else Recogniser.load(self.trained(TrainTagger), self.device)

    def __call__(self, rows: list[Row]) -> list[Row]:
        if (tagger := self.tagger) is None:
            return rows
        rows, results = set_aside_too_long(rows, lambda row: tagger.fits(row["tokens"]), "tagger")
        for row, tagging in zip(rows, tagger.tag([row["tokens"] for row in rows]), strict=True):
            objection = self._objection(Sentence.from_row(row), tagging, self.trusted(row))
            results.append(row | {"reason": "tagger_disagrees", "detail": objection} if objection else row)
        return results

    def trusted(self, row: Row) -> set[str]:
        """The words whose labels, where they lie in an entity, need no check."""
        return set(row["tokens"]) if self.check.mode != "exact" else set()

    def _objection(self, sentence: Sentence, tagging: Tagging, trusted: set[str]) -> str | None:
        words = zip(sentence.tokens, cnlc.encode(sentence), tagging.labels, tagging.certainties, strict=True)
        for token, label, guess, certainty in words:
            if guess != label and (label == cnlc.OUTSIDE or token not in trusted):
                return f"“{token}” is tagged {guess}, not {label}"
            if label == cnlc.OUTSIDE and certainty < self.check.min_confidence:
                return f"“{token}” may be in an entity (probability {1 - certainty:.2f})"
        return None
