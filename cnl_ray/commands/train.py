"""One recogniser from gold and silver, trained as the arm `silver` of an evaluation is, in a folder to hand on."""

import logging
from contextlib import ExitStack

from cnl_ray.config import Settings, Values, keys_in, resolve, with_implied, without
from cnl_ray.core.eligibility import MOST_DEV_SENTENCES
from cnl_ray.core.errors import DamagedFile, InputError, JobError
from cnl_ray.core.seeding import rng_for, sample_stream
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine import capacity, cluster, gpus
from cnl_ray.engine.connection import connected
from cnl_ray.evaluation.held_out import LeakFilter, apart_from
from cnl_ray.evaluation.trials import Arm, Trials
from cnl_ray.files import Json, Location, without_secrets
from cnl_ray.formats.containers.staging import staged
from cnl_ray.outputs.export import silver_sentences
from cnl_ray.outputs.shipping import add_graphs
from cnl_ray.report.card import render_shipped_card
from cnl_ray.run import shards
from cnl_ray.run.damage import require_whole
from cnl_ray.run.folder import RunFolder, finished_run
from cnl_ray.run.graphs import is_shipped
from cnl_ray.run.models import CARD_FILE, Model
from cnl_ray.run.profile import load_splitter, save_splitter

log = logging.getLogger(__name__)


def train(path: str, out: str, given: Values, overwrite: bool) -> Json:
    run = finished_run(path)
    settings = _settled(run, given)
    with staged(out, overwrite, is_shipped) as folder:
        with run.repairable():
            require_whole(run.gold)
            train, dev = (list(map(Sentence.from_row, shards.read_rows(run.gold, split))) for split in ("train", "dev"))
            test = list(map(Sentence.from_row, shards.rows_of(run.test_shards())))
            gold = train + dev * settings.evaluation.with_dev
            leaks = LeakFilter(test + dev * (not settings.evaluation.with_dev))
            unseen = [] if settings.evaluation.with_dev else apart_from(dev, train, test)
            scored = sample_stream(unseen or gold, MOST_DEV_SENTENCES, rng_for("dev"))
            settings = settings.changed({"evaluation.steps": settings.evaluation.steps_for(len(train))})
            trained, silver = _trained(run, settings, gold, leaks, scored)
            trained.copy_to(Location.parse(folder))
            save_splitter(load_splitter(run.gold), Location.parse(folder))
        log.info("Writing the ONNX graphs, and scoring them.")
        try:
            graphs = add_graphs(folder, gold, scored)
        except JobError as error:
            raise JobError(f"{error} `cnl-ray predict` takes the trained weights from {trained}.") from error
        result = graphs | {
            "out": str(Location.parse(out)),
            "model": without_secrets(settings.evaluation.model),
            "language": settings.language,
            "steps": settings.evaluation.steps,
            "gold_sentences": len(gold),
            "silver_sentences": silver,
            "silver_left_out": leaks.left_out,
            "scored_on": "dev" if unseen else "train",
            "scored_sentences": len(scored),
        }
        (folder / CARD_FILE).write_text(render_shipped_card(result, gold), encoding="utf-8")
    return result


def _settled(run: RunFolder, given: Values) -> Settings:
    """The run may have been made on other hardware, so its resources do not carry over."""
    stored = without(run.recorded().settings.flat(), keys_in("resources"))
    settings = resolve({**stored, **with_implied(given)})
    if foreign := [key for key in given if not key.startswith(("evaluation.", "resources."))]:
        raise InputError(f"{foreign[0]} is a setting of augment. Train takes evaluation.* and resources.* only.")
    if settings.evaluation.architecture != "span":
        raise InputError("only the span head can be written as ONNX. Pass --set evaluation.architecture=span.")
    return settings


def _trained(
    run: RunFolder, settings: Settings, gold: list[Sentence], leaks: LeakFilter, dev: list[Sentence]
) -> tuple[Location, int]:
    """The model's folder among the run's arms, where `evaluate` finds it too; and how much silver it drew from."""
    with ExitStack() as stack:
        stack.enter_context(capacity.requested(settings.resources, stack.enter_context(connected())))
        cluster.check_storage(run.root)
        gpus.check(settings.resources)
        trials = Trials(settings, run.root, stack)
        stack.enter_context(run.claimed())
        if not (silver := trials.stage_silver(leaks(silver_sentences(run)))).sentences:
            raise InputError(f"{run.silver}: holds no sentence, copies of dev and test aside, so none can be learnt.")
        arm = Arm("silver", trials.stage(gold), silver, settings.seed)
        folder = run.root / trials.folder(arm, settings.seed)
        try:
            Model([folder / "model"]).require_whole()
        except DamagedFile:  # its predictions would pass for it: a search of keep rates keeps only those
            for file in folder.files():
                file.delete()
        trials.predictions({arm.name: arm}, [trials.stage(dev)], keep_models=True)
        return folder / "model", silver.drawn_from
