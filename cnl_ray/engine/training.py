"""Starts a fine-tuning on Ray Train, follows it, and starts it again where it broke."""

import logging
import threading
from concurrent.futures import wait

from ray.train import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.torch import TorchTrainer
from tqdm import tqdm

from cnl_ray.config import ResourceSettings
from cnl_ray.engine import capacity
from cnl_ray.engine.processes import in_background, progress_bar, worker_runtime
from cnl_ray.engine.rendezvous import QuietTorchConfig
from cnl_ray.engine.resources import Workers, zero_stage
from cnl_ray.engine.step import Training
from cnl_ray.engine.worker_errors import cause_of, our_error, worker_errors
from cnl_ray.engine.workspace import Workspace
from cnl_ray.files import Json
from cnl_ray.progress import ProgressFile

log = logging.getLogger(__name__)

_RESTARTS = 5  # in a row, without getting further


def _train(config: Json) -> None:
    from cnl_ray.engine.training_worker import train  # only workers need the models

    train(config)


def fine_tune(
    step: Training, space: Workspace, workers: Workers, resources: ResourceSettings, placed: threading.Event
) -> Json:
    """Leaves a Hugging Face folder under `models/` and returns the summary. Sets `placed` once the workers train."""
    while (summary := _to_the_end(step, space, workers, resources, placed))["collapsed"]:
        from cnl_ray.models.training.collapse import start_over  # seconds to import

        start_over(space.scratch(step.name), step.tuning.model)
        log.warning(f"{step.title} collapsed to an F1 near zero, and starts over at half the learning rate.")
    return summary


def _to_the_end(
    step: Training, space: Workspace, workers: Workers, resources: ResourceSettings, placed: threading.Event
) -> Json:
    """The restarts are ours: Ray Train has one allowance of waiting for a whole run, and one number of workers."""
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    progress, failures, furthest = ProgressFile(space.scratch(step.name)), 0, 0
    with worker_errors(step.title), progress_bar(step.title, None, "step") as bar:
        while True:
            workers = capacity.require_room(workers, resources, or_fewer=True)
            progress.clear()
            try:
                _follow(_trainer(step, space, workers), progress, bar, placed)
                break
            except TrainingFailedError as error:
                failures, furthest = (1, bar.n) if bar.n > furthest else (failures + 1, furthest)
                if our_error(error) or failures > _RESTARTS:
                    raise
                log.warning(f"{step.title} starts again from its last checkpoint, after this: {cause_of(error)}")
    return dict((step.folder_in(space.root) / "training.json").read_json())


def _trainer(step: Training, space: Workspace, workers: Workers) -> TorchTrainer:
    scratch = space.scratch(step.name)
    training = space.training.model_copy(update={"zero_stage": zero_stage(space.training, workers)})
    # Ray Train resumes a run of the same name, and a DeepSpeed checkpoint fits one layout only.
    name = f"workers-{workers.number}-zero-{training.zero_stage}-{'gpu' if workers.gpus else 'cpu'}"
    for entry in scratch.entries():
        if entry.base_name.startswith("workers-") and entry.base_name != name:
            (scratch / entry.base_name).delete()  # it would be behind, should its layout come back
    return TorchTrainer(
        _train,
        train_loop_config={"step": step, "space": space, "training": training},
        torch_config=QuietTorchConfig(),
        scaling_config=ScalingConfig(
            num_workers=workers.number, use_gpu=bool(workers.gpus), resources_per_worker=workers.bundle
        ),
        run_config=RunConfig(
            name=name,
            worker_runtime_env=worker_runtime(workers),
            storage_path=scratch.path,
            storage_filesystem=scratch.filesystem,
            checkpoint_config=CheckpointConfig(num_to_keep=1),
            failure_config=FailureConfig(max_failures=0, controller_failure_limit=0, max_preemption_failures=0),
        ),
    )


def _follow(trainer: TorchTrainer, progress: ProgressFile, bar: tqdm, placed: threading.Event) -> None:
    fitting = in_background(trainer.fit)  # on the main thread it would take over Ctrl-C, and exit with 0
    while not wait([fitting], timeout=0.5).done:
        step, steps = progress.read()
        if steps and bar.total != steps:
            bar.reset(steps)  # neither the start-up nor restored steps are a guide to the time left
            bar.initial = bar.n = bar.last_print_n = step
            placed.set()
        bar.update(step - bar.n if steps else 0)
    fitting.result()
    bar.total = bar.total or 1
    bar.update(bar.total - bar.n)
