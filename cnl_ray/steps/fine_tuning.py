"""What the trainings on gold have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from cnl_ray.config import Settings
from cnl_ray.core.eligibility import MOST_DEV_SENTENCES
from cnl_ray.core.errors import InputError
from cnl_ray.core.seeding import rng_for, sample_stream
from cnl_ray.engine.step import Step, Training
from cnl_ray.run.shards import Row

if TYPE_CHECKING:
    from cnl_ray.models.training.loop import Course
    from cnl_ray.models.training.task import Example, Task


def sample_rows(step: Step, seed: int, role: str, split: str, most: int) -> list[Row]:
    """The rows that a model learns from, or a seeded sample where there are more."""
    usable = (row for row in step.rows(split) if row.get("left_out") in (None, "no_entities") and not row.get("reason"))
    return sample_stream(usable, most, rng_for(seed, role, split))


class FineTuning(Training):
    def configure(self, settings: Settings) -> None:
        self.precision, self.seed = settings.training.precision, settings.seed

    def in_epochs(self, task: Task, example: Callable[[Row, int], Example | None]) -> tuple[Course, int]:
        """`example` makes a row's example for an epoch, or None where it is too long for the model."""
        from cnl_ray.models.training.batches import length_pooled_batches
        from cnl_ray.models.training.loop import Course

        (role,), seed, own = self.models, self.seed, self.tuning
        rows = sample_rows(self, seed, role, "train", own.max_sentences)
        dev = [made for row in sample_rows(self, seed, role, "dev", MOST_DEV_SENTENCES) if (made := example(row, 0))]

        def batches(epoch: int) -> list[list[Example]]:
            if not (examples := [made for row in rows if (made := example(row, epoch))]):
                raise InputError(f"every training sentence is too long for {role}.model = {own.model}.")
            return length_pooled_batches(examples, task.length, own.batch_size, rng_for(seed, epoch))

        return Course(task, own, batches, seed, own.epochs, dev), len(rows)
