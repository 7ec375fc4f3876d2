"""Trainings of model M, each kept under a hash of its data and settings so that none is done twice."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from cnl_ray.core.seeding import fingerprint, rng_for, sample_stream
from cnl_ray.core.sentence import Sentence
from cnl_ray.pipeline.job import Job
from cnl_ray.pipeline.pools import map_on_pool
from cnl_ray.pipeline.resources import Workers
from cnl_ray.pipeline.steps import values
from cnl_ray.store import shards

_RECOGNISER = "span head with a hidden layer"  # a change of the model changes this, so that arms never mix models


class Data(NamedTuple):
    """Sentences, and the file through which workers get them."""

    sentences: list[Sentence]
    file: str
    drawn_from: int  # how many sentences, where these are a sample


class Arm(NamedTuple):
    name: str
    gold: Data
    extra: Data | None = None


class Trials:
    def __init__(self, job: Job, model_identity: str, workers: Workers) -> None:
        self.job, self.workers = job, workers
        settings = job.settings
        self.seeds = [settings.seed + offset for offset in range(settings.evaluation.seeds)]
        own = values(settings.evaluation, "seeds", "keep_rates", "with_dev")
        self._recipe = (_RECOGNISER, model_identity, own, settings.training.precision)

    def stage(self, sentences: Iterable[Sentence]) -> Data:
        plain = [Sentence(sentence.tokens, sentence.entities) for sentence in sentences]
        content = hashlib.sha256(ascii([(s.tokens, list(map(tuple, s.entities))) for s in plain]).encode())
        file = f"evaluation/data/{content.hexdigest()[:20]}.parquet"
        if not (self.job.root / file).exists():
            shards.write_rows((sentence.to_row() for sentence in plain), shards.SENTENCES, self.job.root / file)
        return Data(plain, file, len(plain))

    def stage_silver(self, sentences: Iterable[Sentence]) -> Data:
        """No more of them than a training reads, so that millions cost no memory."""
        settings, counter = self.job.settings.evaluation, itertools.count()
        counted = (sentence for sentence, _ in zip(sentences, counter, strict=False))
        most = settings.steps_for(0) * (settings.batch_size // 2)
        sample = sample_stream(counted, most, rng_for(self.job.settings.seed, "silver"))
        return self.stage(sample)._replace(drawn_from=next(counter))

    def folder(self, arm: Arm, seed: int) -> str:
        key = fingerprint(self._recipe, arm.gold.file, arm.extra and arm.extra.file, seed)
        return f"evaluation/{arm.name}-{seed}-{key[:10]}"

    def predictions(
        self, title: str, arms: Mapping[Any, Arm], held_out: Data, keep_models: bool
    ) -> dict[Any, list[list[Sentence]]]:
        """For each arm and seed, the held-out sentences as its model labels them."""
        trials = {
            (key, seed): {
                "arm": arm.name,
                "seed": seed,
                "gold": arm.gold.file,
                "extra": arm.extra and arm.extra.file,
                "held_out": held_out.file,
                "folder": self.folder(arm, seed),
                "predictions": f"{self.folder(arm, seed)}/predicted-{held_out.file.rpartition('/')[2]}",
                "keep_model": keep_models,
            }
            for seed in self.seeds
            for key, arm in arms.items()
        }
        files = {key: self.job.root / str(trial["predictions"]) for key, trial in trials.items()}
        waiting = {trial["folder"]: trial for key, trial in trials.items() if not files[key].exists()}
        make_worker, resources = partial(_arm_worker, self.job), self.job.settings.resources
        for _ in map_on_pool(title, make_worker, list(waiting.values()), self.workers, resources, "model"):
            pass
        return {
            key: [list(map(Sentence.from_row, shards.read_table(files[key, seed]).to_pylist())) for seed in self.seeds]
            for key in arms
        }


def _arm_worker(job: Job) -> Callable[[Any], Any]:
    from cnl_ray.pipeline.arms import ArmWorker  # only workers need the models

    return ArmWorker(job)
