"""Fine-tunes the tagger on gold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cnl_ray.config import FineTuneSettings, Settings
from cnl_ray.core import cnlc
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.run.profile import Profile
from cnl_ray.steps.fine_tuning import FineTuning
from cnl_ray.steps.gold import Gold

if TYPE_CHECKING:
    from cnl_ray.models.checks import Described
    from cnl_ray.models.training.loop import Course


class TrainTagger(FineTuning):
    models = {"tagger": "encoder"}

    def configure(self, settings: Settings) -> None:
        super().configure(settings)
        self.tagger = settings.tagger

    @property
    def tuning(self) -> FineTuneSettings:
        return self.tagger

    def fault(self, model: Described, labels: Sequence[str]) -> str | None:
        own = list(model.config.id2label.values())
        if self.tagger.trained and (cnlc.OUTSIDE not in own or not all(map(cnlc.is_label, own))):
            return "its labels are not composite BIO labels. Unset tagger.trained to fine-tune it on this corpus"
        return None

    def course(self) -> tuple[Course, int]:
        import torch

        from cnl_ray.models.recognisers.courses import new_tagger

        gold = map(Sentence.from_row, self.rows("train")) if self.tagger.span_head else None
        torch.manual_seed(seed_for(self.seed, "tagger"))  # the new head starts alike on every worker
        labels = Profile.load(self.result(Gold)).entity_labels
        task = new_tagger(self.space.pretrained("tagger"), labels, gold, self.tagger.adapter_rank)
        return self.in_epochs(task, lambda row, _: task.example(Sentence.from_row(row)))
