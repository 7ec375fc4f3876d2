"""Trainings of model M, each kept under a hash of its data and settings so that none is done twice."""

import hashlib
import itertools
import logging
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple, TypeVar

from cnl_ray.config import Settings, changed_values
from cnl_ray.core.mentions import replaced_mentions
from cnl_ray.core.seeding import fingerprint, rng_for, sample_stream
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine import cluster
from cnl_ray.engine.graph import Graph
from cnl_ray.engine.resources import Planner, Pool, Workers
from cnl_ray.engine.step import Pieces, find
from cnl_ray.engine.stream import if_threaded, stream
from cnl_ray.engine.workspace import Workspace
from cnl_ray.files import Json, Location
from cnl_ray.outputs.recogniser import job_models
from cnl_ray.preflight import model_sources, revisions
from cnl_ray.recipe import recipe
from cnl_ray.run import shards
from cnl_ray.run.damage import damaged_files
from cnl_ray.run.folder import RunFolder
from cnl_ray.run.models import Model
from cnl_ray.steps.train_tagger import TrainTagger
from cnl_ray.steps.train_voters import TrainVoters
from cnl_ray.steps.weigh import Reweigh

log = logging.getLogger(__name__)
Key = TypeVar("Key", bound=Hashable)
# A change of a model changes its words here, so that arms never mix models.
_RECOGNISERS = {"span": "span head with a hidden layer", "promptner": "anchored prompts"}
UNKEYED = ("seeds", "keep_rates", "with_dev")  # they choose the trainings and their data, not how one trains


class Data(NamedTuple):
    """Sentences, and the file through which workers get them."""

    sentences: list[Sentence]
    file: str
    drawn_from: int  # how many sentences, where these are a sample


class Arm(NamedTuple):
    name: str
    gold: Data
    extra: Data | None = None
    seed: int | None = None  # its only one


class Given(NamedTuple):
    """A model that the job trained."""

    name: str
    model: Model
    key: str  # a hash of what it was made from

    @classmethod
    def all_of(cls, run: RunFolder, settings: Settings) -> list["Given"]:
        trainings = (find(recipe(settings), kind) for kind in (TrainTagger, TrainVoters))
        made = [run.manifest(step.name).get("fingerprint") for step in trainings if step]
        later = [run.manifest(step.name).get("fingerprint") for step in recipe(settings) if isinstance(step, Reweigh)]
        return [
            cls(name, model, fingerprint(made + later if name == "vote" else made[:1], model.ballot))
            for name, model in job_models(run, settings).items()
            if all(at.path.startswith(run.models.path) and (at / "config.json").exists() for at in model.folders)
        ]


class Trial(Pieces[Json]):
    """Labels the held-out sentences with one model: the job's own, or model M as it trains it for an arm and a seed."""

    place, trains = "", True
    models = {"evaluation": "encoder"}

    def configure(self, settings: Settings) -> None:
        self.evaluation = settings.evaluation

    def scratch_of(self, piece: Json, space: Workspace) -> Location:
        return space.root / piece["folder"] / "checkpoint"

    def is_brief(self, piece: Json, space: Workspace) -> bool:
        """It has its model, and only labels."""
        return "model" in piece or (space.root / piece["folder"] / "trained").exists()

    def __call__(self, trial: Json) -> int:
        from cnl_ray.models.recognisers.committee import load_predictor

        root = self.space.root
        if self.is_brief(trial, self.space):
            model = (
                Model.from_json(trial["model"], root) if "model" in trial else Model([root / trial["folder"] / "model"])
            )
            predict = load_predictor(model.local(self.space.fetch), model.ballot, self.device)
        else:
            predict = self._trained(trial)
        for held_out, file in trial["predictions"].items():
            predicted = predict(_read(root / held_out))
            shards.write_rows((sentence.to_row() for sentence in predicted), shards.SENTENCES, root / file)
        return 0

    def _trained(self, trial: Json) -> Callable[[Sequence[Sentence]], list[Sentence]]:
        from cnl_ray.models.recognisers.courses import recogniser_course
        from cnl_ray.models.training.loop import fit_alone

        root, options = self.space.root, self.evaluation
        folder, gold = root / trial["folder"], _read(root / trial["gold"])
        extra = _read(root / trial["extra"]) if trial["extra"] else []
        extra = replaced_mentions(gold, trial["seed"]) if trial["arm"] == "mention_replacement" else extra
        name, kept = self.space.pretrained("evaluation"), folder / "model" if trial["keep_model"] else None
        course = recogniser_course(name, options, gold, extra, trial["seed"], options.architecture)
        fit_alone(course, self.space.training, self.scratch_of(trial, self.space), kept)
        if kept:
            (folder / "trained").write_bytes(b"")
        return course.task.predict


class Trials:
    def __init__(self, settings: Settings, root: Location, stack: ExitStack) -> None:
        """Checks the model and the resources, and writes nothing."""
        graph = Graph(settings)
        self.settings, self.root, self.steps = settings, root, graph.leading_to(graph.add("evaluation", Trial))
        _, space = stack.enter_context(model_sources.located(settings, root, self.steps))
        self.space = revisions.pinned(space, settings, self.steps)
        sizes = model_sources.check(self.steps, settings, self.space)
        self.planner = Planner(settings.resources, settings.training, sizes, cluster.nodes())
        self.planner.pools(self.planner.first_nodes, self.steps)
        self.seeds = [settings.seed + offset for offset in range(settings.evaluation.seeds)]
        self._identity = model_sources.identity(space.models["evaluation"])
        own = changed_values(settings.evaluation, *UNKEYED)
        recogniser = _RECOGNISERS[settings.evaluation.architecture]
        self._recipe = (recogniser, self._identity, own, settings.training.precision)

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

    def workers_for(self, trainings: int) -> Workers:
        return self.planner.small_trainings(self.planner.first_nodes, self.steps[0], trainings)

    def predictions(
        self, arms: Mapping[Key, Arm | Given], held_out: Sequence[Data], keep_models: bool
    ) -> list[dict[Key, list[list[Sentence]]]]:
        """For each held-out set, arm and seed, the sentences as that model labels them."""
        trials = {key: self._trials(arm, keep_models) for key, arm in arms.items()}

        def file(trial: Json, data: Data) -> str:
            return f"{trial['folder']}/predicted-{data.file.rpartition('/')[2]}"

        for trial in itertools.chain(*trials.values()):
            if damaged_files(self.root / trial["folder"] / "model"):
                (self.root / trial["folder"]).delete()
        waiting = {}
        for trial in filter(None, itertools.chain(*itertools.zip_longest(*trials.values()))):  # a seed at a time
            if lacking := {d.file: file(trial, d) for d in held_out if not (self.root / file(trial, d)).exists()}:
                waiting[trial["folder"]] = trial | {"predictions": lacking}
        revisions.record(self.space, self.settings)
        space = model_sources.shared(self.space, {"evaluation": self._identity}, self.steps if waiting else [])
        if waiting:
            only = if_threaded(Pool(self.steps, self.workers_for(len(waiting))))
            stream(self.steps, list(waiting.values()), space, self.planner, only=only)
        for trial in itertools.chain(*trials.values()):
            if (self.root / trial["folder"] / "model" / "training.json").exists():
                log.warning(f"{self.root / trial['folder']}: it collapsed, and was trained again at a lower rate.")
        return [{key: [_read(self.root / file(t, d)) for t in own] for key, own in trials.items()} for d in held_out]

    def _trials(self, arm: Arm | Given, keep_model: bool) -> list[Json]:
        if isinstance(arm, Given):
            return [{"folder": f"evaluation/{arm.name}-{arm.key[:10]}", "model": arm.model.to_json(self.root)}]
        data = {"arm": arm.name, "gold": arm.gold.file, "extra": arm.extra and arm.extra.file, "keep_model": keep_model}
        seeds = self.seeds if arm.seed is None else [arm.seed]
        return [data | {"seed": seed, "folder": self.folder(arm, seed)} for seed in seeds]


def _read(shard: Location) -> list[Sentence]:
    return [Sentence.from_row(row) for row in shards.read_table(shard).to_pylist()]
