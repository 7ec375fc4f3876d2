"""The stages in which the tagger labels a candidate, or judges its labels."""

import torch

from cnl_ray.core import cnlc
from cnl_ray.core.eligibility import left_out_reason
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import relabel
from cnl_ray.models.committee import Committee
from cnl_ray.models.tagger import Tagger, Tagging
from cnl_ray.pipeline.job import Job
from cnl_ray.pipeline.stage import Stage, set_aside_too_long
from cnl_ray.store.shards import Row


class LabelStage(Stage):
    """Labels the words that lie in no entity yet, and adds `doubt`."""

    def __init__(self, job: Job, device: torch.device) -> None:
        super().__init__(job, device)
        voters = [job.fetch(job.folder("voters") / str(index)) for index in range(job.settings.voter.count)]
        self.committee = Committee(job.fine_tuned("tagger"), voters, device)

    def __call__(self, rows: list[Row]) -> list[Row]:
        rows, results = set_aside_too_long(rows, lambda row: self.committee.tagger.fits(row["tokens"]), "tagger")
        for row, spans in zip(rows, self.committee.read([row["tokens"] for row in rows]), strict=True):
            sentence, doubt = relabel(Sentence.from_row(row), spans)
            reason = left_out_reason(sentence, self.settings.data.max_depth, len(sentence.tokens))
            results.append(
                (self.holding(row, sentence) if sentence.entities else row) | {"doubt": doubt, "reason": reason}
            )
        return results


class CheckStage(Stage):
    """Rejects generated sentences whose labels the tagger doubts, or under `relabel` has them labelled."""

    def __init__(self, job: Job, device: torch.device) -> None:
        super().__init__(job, device)
        mode = job.settings.check.mode
        self.label = LabelStage(job, device) if mode == "relabel" else None
        self.tagger = Tagger(job.fine_tuned("tagger"), device) if mode in ("new_words", "exact") else None

    def __call__(self, rows: list[Row]) -> list[Row]:
        if (tagger := self.tagger) is None:
            return self.label(rows) if self.label else rows
        rows, results = set_aside_too_long(rows, lambda row: tagger.fits(row["tokens"]), "tagger")
        for row, tagging in zip(rows, tagger.tag([row["tokens"] for row in rows]), strict=True):
            objection = self._objection(Sentence.from_row(row), tagging)
            results.append(row | {"reason": "tagger_disagrees", "detail": objection} if objection else row)
        return results

    def _objection(self, sentence: Sentence, tagging: Tagging) -> str | None:
        options = self.settings.check
        words = zip(sentence.tokens, cnlc.encode(sentence), tagging.labels, tagging.certainties, strict=True)
        for token, label, guess, certainty in words:
            if guess != label and (label == cnlc.OUTSIDE or options.mode == "exact"):
                return f"“{token}” is tagged {guess}, not {label}"
            if label == cnlc.OUTSIDE and certainty < options.min_confidence:
                return f"“{token}” may be in an entity (probability {1 - certainty:.2f})"
        return None
