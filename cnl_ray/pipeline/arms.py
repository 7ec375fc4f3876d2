"""Trains model M for one arm and seed, and labels the held-out sentences with it."""

import itertools
import random
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from cnl_ray.core.mentions import MentionPool
from cnl_ray.core.seeding import rng_for, seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.files import Location
from cnl_ray.models.loading import best_device
from cnl_ray.models.recogniser import Recogniser
from cnl_ray.models.span_head import span_classes
from cnl_ray.models.training import Engine, Example, train_step_within_memory
from cnl_ray.pipeline.job import Job
from cnl_ray.store import shards

_POOLED_STEPS = 32
_REPLACED_COPIES = 5


def train_recogniser(job: Job, role: str, gold: Sequence[Sentence], extra: Sequence[Sentence], seed: int) -> Recogniser:
    """Each batch is half gold and half `extra`; with no extra, all gold. The last step's weights are kept."""
    name, settings = job.pretrained(role), getattr(job.settings, role)
    torch.manual_seed(seed_for(seed, "recogniser"))
    recogniser = Recogniser(name, span_classes([*gold, *extra]), crossing=any(s.crosses for s in gold))
    halves = [[example for s in side for example in recogniser.examples(s)] for side in (gold, extra or gold)]
    engine, steps = Engine(recogniser, settings, best_device(), job.settings.training), settings.steps_for(len(gold))
    for step, batch in enumerate(itertools.islice(mixed_batches(halves, settings.batch_size, seed), steps)):
        train_step_within_memory(recogniser, engine, batch, settings, (step + 0.5) / steps, seed)
    return recogniser


def save_recogniser(recogniser: Recogniser, folder: Location) -> None:
    with tempfile.TemporaryDirectory() as local:
        recogniser.save({name: tensor.cpu() for name, tensor in recogniser.model.state_dict().items()}, Path(local))
        Location.parse(local).copy_to(folder)


def mixed_batches(halves: Sequence[list[Example]], size: int, seed: int) -> Iterator[list[Example]]:
    """Endless batches, half from each list. Short halves meet short ones, which spares padding."""
    streams = [_endless(examples, rng_for(seed, side)) for side, examples in enumerate(halves)]
    sizes, rng = (size - size // 2, size // 2), rng_for(seed, "order")
    pooled = max(1, min(_POOLED_STEPS, len(halves[0]) // size))  # more would put copies in one batch
    while True:
        pools = [
            sorted(itertools.islice(stream, part * pooled), key=lambda example: len(example.ids))
            for stream, part in zip(streams, sizes, strict=True)
        ]
        for i in rng.sample(range(pooled), pooled):
            yield [
                example for pool, part in zip(pools, sizes, strict=True) for example in pool[i * part : (i + 1) * part]
            ]


def _endless(examples: list[Example], rng: random.Random) -> Iterator[Example]:
    while True:
        yield from rng.sample(examples, len(examples))


def replaced_mentions(gold: Sequence[Sentence], seed: int) -> list[Sentence]:
    usable = [sentence for sentence in gold if sentence.entities and not sentence.crosses and not sentence.incomplete]
    pool, rng = MentionPool(usable), rng_for(seed, "mentions")
    return [pool.vary(sentence, rng) for sentence in usable for _ in range(_REPLACED_COPIES)]


class ArmWorker:
    def __init__(self, job: Job) -> None:
        self.job = job

    def __call__(self, trial: dict[str, Any]) -> None:
        folder = self.job.root / trial["folder"]
        model = folder / "model"
        if (folder / "trained").exists():
            recogniser = Recogniser.load(self.job.fetch(model))
        else:
            recogniser = self._train(trial)
            if trial["keep_model"]:
                save_recogniser(recogniser, model)
                (folder / "trained").write_bytes(b"")
        predicted = recogniser.predict(self._read(trial["held_out"]), best_device())
        shards.write_rows((s.to_row() for s in predicted), shards.SENTENCES, self.job.root / trial["predictions"])

    def _train(self, trial: dict[str, Any]) -> Recogniser:
        gold, extra = self._read(trial["gold"]), self._read(trial["extra"]) if trial["extra"] else []
        if trial["arm"] == "mention_replacement":
            extra = replaced_mentions(gold, trial["seed"])
        return train_recogniser(self.job, "evaluation", gold, extra, trial["seed"])

    def _read(self, name: str) -> list[Sentence]:
        return [Sentence.from_row(row) for row in shards.read_table(self.job.root / name).to_pylist()]
