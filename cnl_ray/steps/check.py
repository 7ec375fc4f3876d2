"""Rejects generated sentences whose labels the tagger doubts."""

from typing import Any

from cnl_ray.core import cnlc
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.work import Map
from cnl_ray.steps.drafting import set_aside_too_long
from cnl_ray.store.shards import Row


class Check(Map):
    settings = ("check",)

    def load(self) -> None:
        from cnl_ray.models.taggers.tagger import Tagger

        self.tagger = None if self.options.check.mode == "off" else Tagger(self.trained("tagger"), self.device)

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
        return set(row["tokens"]) if self.options.check.mode != "exact" else set()

    def _objection(self, sentence: Sentence, tagging: Any, trusted: set[str]) -> str | None:
        options = self.options.check
        words = zip(sentence.tokens, cnlc.encode(sentence), tagging.labels, tagging.certainties, strict=True)
        for token, label, guess, certainty in words:
            if guess != label and (label == cnlc.OUTSIDE or token not in trusted):
                return f"“{token}” is tagged {guess}, not {label}"
            if label == cnlc.OUTSIDE and certainty < options.min_confidence:
                return f"“{token}” may be in an entity (probability {1 - certainty:.2f})"
        return None
