"""What each Ray Train worker runs to fine-tune the tagger or the generator."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import ray.train
import ray.train.torch
import torch

from cnl_ray.config import FineTuneSettings, TrainingSettings
from cnl_ray.core.errors import InputError
from cnl_ray.core.seeding import rng_for, sample_stream, seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.template import draw_template
from cnl_ray.files import Location
from cnl_ray.models.batching import is_out_of_memory
from cnl_ray.models.generator_task import GeneratorTask
from cnl_ray.models.span_head import span_classes
from cnl_ray.models.tagger_task import TaggerTask
from cnl_ray.models.training import Example, Task, dev_score, length_pooled_batches, train_step
from cnl_ray.pipeline.job import Job
from cnl_ray.store import shards
from cnl_ray.store.profile import Profile
from cnl_ray.store.shards import Row

_MOST_DEV_SENTENCES = 2000
_PROGRESS_SECONDS = 2


def make_task(job: Job, role: str) -> tuple[Task, Callable[[Row, int], Example | None]]:
    """The task, and how it makes a row's example for an epoch."""
    settings, labels = job.settings, Profile.load(job.folder("gold")).entity_labels
    torch.manual_seed(seed_for(settings.seed, role))  # the new head starts alike on every worker
    if role == "tagger":
        gold = map(Sentence.from_row, shards.read_rows(job.folder("gold"), "train"))
        tagger = TaggerTask(job.pretrained(role), labels, span_classes(gold) if settings.tagger.span_head else None)
        return tagger, lambda row, _: tagger.example(Sentence.from_row(row))
    generator = GeneratorTask(job.pretrained(role), labels, settings.language)

    def example(row: Row, epoch: int) -> Example | None:
        sentence, rng = Sentence.from_row(row), rng_for(settings.seed, row["number"], "epoch", epoch)
        return generator.example(sentence, draw_template(sentence, row["keywords"], settings.keywords.mask_mean, rng))

    return generator, example


def sample_rows(job: Job, role: str, split: str, most: int) -> list[Row]:
    """The rows that the model learns from, or a seeded sample where there are more."""
    rows = shards.read_rows(job.folder("gold" if role == "tagger" else "keywords"), split)
    usable = (row for row in rows if row.get("left_out") in (None, "no_entities") and not row.get("reason"))
    return sample_stream(usable, most, rng_for(job.settings.seed, role, split))


def train(config: dict[str, Any]) -> None:
    job: Job = config["job"]
    training: TrainingSettings = config["training"]
    torch.set_num_threads(config["threads"])
    # After running out of memory, a restarted worker finds here into how many parts to split its batch.
    split_file = job.folder(f"{config['role']}-training") / "accumulation.json"
    if split_file.exists():
        training = training.model_copy(update={"accumulation": max(training.accumulation, split_file.read_json())})
    try:
        _FineTuning(job, config["role"], training).run()
    except (MemoryError, RuntimeError) as error:
        if is_out_of_memory(error):
            split_file.write_json(2 * training.accumulation)
        raise


class _FineTuning:
    def __init__(self, job: Job, role: str, training: TrainingSettings) -> None:
        device = ray.train.torch.get_device()
        os.environ["DS_ACCELERATOR"] = device.type  # read when DeepSpeed is imported
        from cnl_ray.models.deepspeed_engine import DeepSpeedEngine

        self.job, self.role, self.training = job, role, training
        self.settings: FineTuneSettings = getattr(job.settings, role)
        self.task, self.example = make_task(job, role)
        self.engine = DeepSpeedEngine(self.task, self.settings, training, device)
        self.rows = sample_rows(job, role, "train", self.settings.max_sentences)
        self.dev = self._examples(sample_rows(job, role, "dev", _MOST_DEV_SENTENCES), epoch=0)
        self.progress: dict[str, Any] = {"epoch": 0, "batch": 0, "dev_scores": [], "tokens": 0, "seconds": 0.0}
        self.best_unsaved: dict[str, torch.Tensor] = {}
        self.last_checkpoint = self.last_progress = time.monotonic()
        self.resumed_at = None
        if checkpoint := ray.train.get_checkpoint():
            with checkpoint.as_directory() as folder:
                self.progress = self.engine.load_checkpoint(Path(folder))
            self.resumed_at = {key: self.progress[key] for key in ("epoch", "batch")}

    def run(self) -> None:
        scores, left_out = self.progress["dev_scores"], 0
        for epoch in range(self.progress["epoch"], self.settings.epochs):
            examples = self._examples(self.rows, epoch)
            left_out = len(self.rows) - len(examples)
            if not examples:
                raise InputError(f"every training sentence is too long for {self.role}.model = {self.settings.model}.")
            self._train_epoch(epoch, examples)
            scores.append(dev_score(self.task, self.engine, self.dev) if self.dev else 0.0)
            if scores[-1] == max(scores):  # a tie goes to the later epoch
                self.best_unsaved = self.engine.state()
            self.progress |= {"epoch": epoch + 1, "batch": 0}
        self._save_best()
        summary = {
            "metric": self.task.metric,
            "dev_scores": scores,
            "best_epoch": len(scores) - scores[::-1].index(max(scores)),
            "sentences": len(self.rows) - left_out,
            "too_long": left_out,
            "tokens_per_second": self.progress["tokens"] / self.progress["seconds"],
            "accumulation": self.training.accumulation,
            "resumed_at": self.resumed_at,
            "nodes": _gather(ray.util.get_node_ip_address()),
        }
        if self.engine.rank == 0:
            (self.job.folder(self.role) / "training.json").write_json(summary)

    def _train_epoch(self, epoch: int, examples: list[Example]) -> None:
        seed = self.job.settings.seed
        batches = length_pooled_batches(examples, self.task.length, self.settings.batch_size, rng_for(seed, epoch))
        for index in range(self.progress["batch"], len(batches)):
            started = time.perf_counter()
            done = (epoch + (index + 0.5) / len(batches)) / self.settings.epochs
            loss = train_step(self.task, self.engine, batches[index], self.settings, done, seed)
            self.progress["batch"] = index + 1
            self.progress["tokens"] += sum(map(self.task.length, batches[index]))
            self.progress["seconds"] += time.perf_counter() - started
            if self.engine.rank == 0 and time.monotonic() - self.last_progress > _PROGRESS_SECONDS:
                state = {"step": epoch * len(batches) + index + 1, "steps": self.settings.epochs * len(batches)}
                (self.job.folder(f"{self.role}-training") / "progress.json").write_json(state | {"loss": loss})
                self.last_progress = time.monotonic()
            due = time.monotonic() - self.last_checkpoint >= self.training.checkpoint_seconds
            if self.engine.sum_over_workers(np.array([float(due)]))[0]:  # all workers save, or none
                self._checkpoint()

    def _checkpoint(self) -> None:
        self._save_best()
        with tempfile.TemporaryDirectory() as folder:
            self.engine.save_checkpoint(Path(folder), self.progress)
            ray.train.report({}, checkpoint=ray.train.Checkpoint.from_directory(folder))
        self.last_checkpoint = time.monotonic()

    def _save_best(self) -> None:
        if self.best_unsaved:
            with tempfile.TemporaryDirectory() as folder:
                self.task.save(self.best_unsaved, Path(folder))
                Location.parse(folder).copy_to(self.job.folder(self.role))
            self.best_unsaved = {}

    def _examples(self, rows: list[Row], epoch: int) -> list[Example]:
        return [example for row in rows if (example := self.example(row, epoch))]


def _gather(value: str) -> list[str]:
    values = [""] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(values, value)
    return values
