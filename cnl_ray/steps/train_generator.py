"""Fine-tunes the generator to turn a gold sentence's template back into the sentence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cnl_ray.config import FineTuneSettings, Settings
from cnl_ray.core.seeding import rng_for, seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.template import draw_template
from cnl_ray.run.profile import Profile
from cnl_ray.run.shards import Row
from cnl_ray.steps.fine_tuning import FineTuning
from cnl_ray.steps.gold import Gold

if TYPE_CHECKING:
    from cnl_ray.models.checks import Described
    from cnl_ray.models.training.loop import Course
    from cnl_ray.models.training.task import Example


class TrainGenerator(FineTuning):
    models = {"generator": "seq2seq"}

    def configure(self, settings: Settings) -> None:
        super().configure(settings)
        self.generator, self.mask_mean, self.language = (
            settings.generator,
            settings.keywords.mask_mean,
            settings.language,
        )

    @property
    def tuning(self) -> FineTuneSettings:
        return self.generator

    def fault(self, model: Described, labels: Sequence[str]) -> str | None:
        from cnl_ray.models.generators.template_codec import set_language, tag_ids

        set_language(model.tokenizer, self.language)
        if self.generator.trained and (missing := sorted(set(labels) - tag_ids(model.tokenizer).keys())):
            return f"it has no tag for the label {missing[0]}. Unset generator.trained to fine-tune it on this corpus"
        return None

    def course(self) -> tuple[Course, int]:
        import torch

        from cnl_ray.models.generators.generator_task import GeneratorTask

        labels = Profile.load(self.result(Gold)).entity_labels
        torch.manual_seed(seed_for(self.seed, "generator"))  # the tags start alike on every worker
        task = GeneratorTask(self.space.pretrained("generator"), labels, self.language, self.generator)

        def example(row: Row, epoch: int) -> Example | None:
            sentence, rng = Sentence.from_row(row), rng_for(self.seed, row["number"], "epoch", epoch)
            return task.example(sentence, draw_template(sentence, row["keywords"], self.mask_mean, rng))

        return self.in_epochs(task, example)
