"""Trainings of model M, each kept under a hash of its data and settings so that none is done twice."""

import hashlib
import itertools
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

from cnl_ray.config import Settings
from cnl_ray.core.mentions import replaced_mentions
from cnl_ray.core.seeding import fingerprint, rng_for, sample_stream
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine import cluster
from cnl_ray.engine.graph import Graph
from cnl_ray.engine.resources import Planner
from cnl_ray.engine.stream import stream
from cnl_ray.engine.work import SmallTrainings
from cnl_ray.files import Location
from cnl_ray.job import model_sources
from cnl_ray.job.first_release import changed_values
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


class Trial(SmallTrainings):
    """Trains model M for one arm and seed, and labels the held-out sentences with it."""

    settings, place = ("evaluation",), ""
    models = {"evaluation": "encoder"}

    def __call__(self, trial: dict[str, Any]) -> int:
        from cnl_ray.models.taggers.recogniser import Recogniser, recogniser_course
        from cnl_ray.models.training.loop import fit_alone

        root = self.space.root
        folder, gold = root / trial["folder"], _read(root / trial["gold"])
        if (folder / "trained").exists():
            recogniser = Recogniser.load(self.space.fetch(folder / "model"))
        else:
            extra = _read(root / trial["extra"]) if trial["extra"] else []
            extra = replaced_mentions(gold, trial["seed"]) if trial["arm"] == "mention_replacement" else extra
            name, kept = self.space.pretrained("evaluation"), folder / "model" if trial["keep_model"] else None
            course = recogniser_course(name, self.options.evaluation, gold, extra, trial["seed"])
            fit_alone(course, self.space.training, folder / "checkpoint", kept)
            recogniser = course.task
            if kept:
                (folder / "trained").write_bytes(b"")
        predicted = recogniser.predict(_read(root / trial["held_out"]), self.device)
        shards.write_rows((sentence.to_row() for sentence in predicted), shards.SENTENCES, root / trial["predictions"])
        return len(gold)


class Trials:
    def __init__(self, settings: Settings, root: Location, stack: ExitStack) -> None:
        """Checks the model and the resources, and writes nothing."""
        graph = Graph(settings)
        self.settings, self.root, self.steps = settings, root, graph.leading_to(graph.add("evaluation", Trial))
        _, self.space = stack.enter_context(model_sources.located(settings, root, self.steps))
        sizes = model_sources.check(self.steps, settings, self.space)
        self.planner = Planner(settings.resources, settings.training, sizes, cluster.nodes())
        self.planner.pools(self.planner.first_nodes, self.steps)
        self.seeds = [settings.seed + offset for offset in range(settings.evaluation.seeds)]
        self._identity = model_sources.identity(self.space.models["evaluation"])
        own = changed_values(settings.evaluation, "seeds", "keep_rates", "with_dev")
        self._recipe = (_RECOGNISER, self._identity, own, settings.training.precision)

    def stage(self, sentences: Iterable[Sentence]) -> Data:
        plain = [Sentence(sentence.tokens, sentence.entities) for sentence in sentences]
        content = hashlib.sha256(ascii([(s.tokens, list(map(tuple, s.entities))) for s in plain]).encode())
        file = f"evaluation/data/{content.hexdigest()[:20]}.parquet"
        if not (self.root / file).exists():
            shards.write_rows((sentence.to_row() for sentence in plain), shards.SENTENCES, self.root / file)
        return Data(plain, file, len(plain))

    def stage_silver(self, sentences: Iterable[Sentence]) -> Data:
        """No more of them than a training reads, so that millions cost no memory."""
        settings, counter = self.settings.evaluation, itertools.count()
        counted = (sentence for sentence, _ in zip(sentences, counter, strict=False))
        most = settings.steps_for(0) * (settings.batch_size // 2)
        sample = sample_stream(counted, most, rng_for(self.settings.seed, "silver"))
        return self.stage(sample)._replace(drawn_from=next(counter))

    def folder(self, arm: Arm, seed: int) -> str:
        key = fingerprint(self._recipe, arm.gold.file, arm.extra and arm.extra.file, seed)
        return f"evaluation/{arm.name}-{seed}-{key[:10]}"

    def predictions(
        self, arms: Mapping[Any, Arm], held_out: Data, keep_models: bool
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
        files = {key: self.root / str(trial["predictions"]) for key, trial in trials.items()}
        waiting = {trial["folder"]: trial for key, trial in trials.items() if not files[key].exists()}
        space = model_sources.shared(self.space, {"evaluation": self._identity}, self.steps if waiting else [])
        stream(self.steps, list(waiting.values()), space, self.planner)
        return {key: [_read(files[key, seed]) for seed in self.seeds] for key in arms}


def _read(shard: Location) -> list[Sentence]:
    return [Sentence.from_row(row) for row in shards.read_table(shard).to_pylist()]
