"""Fine-tunes the tagger on gold."""

from collections.abc import Sequence
from typing import Any

from cnl_ray.core import cnlc
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.steps.fine_tuning import FineTuning
from cnl_ray.store.profile import Profile


class TrainTagger(FineTuning):
    settings = ("tagger", "training.precision", "seed")
    models = {"tagger": "encoder"}

    @classmethod
    def fault(cls, options: Any, model: Any, labels: Sequence[str]) -> str | None:
        own = list(model.config.id2label.values())
        if options.tagger.trained and (cnlc.OUTSIDE not in own or not all(map(cnlc.is_label, own))):
            return "its labels are not composite BIO labels. Unset tagger.trained to fine-tune it on this corpus"
        return None

    def course(self) -> tuple[Any, int]:
        import torch

        from cnl_ray.models.taggers.span_head import span_classes
        from cnl_ray.models.taggers.tagger_task import TaggerTask

        gold = map(Sentence.from_row, self.rows("train"))
        classes = span_classes(gold) if self.options.tagger.span_head else None
        torch.manual_seed(seed_for(self.options.seed, "tagger"))  # the new head starts alike on every worker
        task = TaggerTask(self.space.pretrained("tagger"), Profile.load(self.result("gold")).entity_labels, classes)
        return self.in_epochs(task, lambda row, _: task.example(Sentence.from_row(row)))
