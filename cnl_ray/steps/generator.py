"""Fine-tunes the generator to turn a gold sentence's template back into the sentence."""

from collections.abc import Sequence
from typing import Any

from cnl_ray.core.seeding import rng_for, seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.template import draw_template
from cnl_ray.steps.fine_tuning import FineTuning
from cnl_ray.store.profile import Profile
from cnl_ray.store.shards import Row


class TrainGenerator(FineTuning):
    settings = ("generator", "keywords.mask_mean", "training.precision", "language", "seed")
    models = {"generator": "seq2seq"}

    @classmethod
    def fault(cls, options: Any, model: Any, labels: Sequence[str]) -> str | None:
        from cnl_ray.models.generators.template_codec import set_language, tag_ids

        set_language(model.tokenizer, options.language)
        if options.generator.trained and (missing := sorted(set(labels) - tag_ids(model.tokenizer).keys())):
            return f"it has no tag for the label {missing[0]}. Unset generator.trained to fine-tune it on this corpus"
        return None

    def course(self) -> tuple[Any, int]:
        import torch

        from cnl_ray.models.generators.generator_task import GeneratorTask

        options, labels = self.options, Profile.load(self.result("gold")).entity_labels
        torch.manual_seed(seed_for(options.seed, "generator"))  # the tags start alike on every worker
        task = GeneratorTask(self.space.pretrained("generator"), labels, options.language)

        def example(row: Row, epoch: int) -> Any:
            sentence, rng = Sentence.from_row(row), rng_for(options.seed, row["number"], "epoch", epoch)
            return task.example(sentence, draw_template(sentence, row["keywords"], options.keywords.mask_mean, rng))

        return self.in_epochs(task, example)
