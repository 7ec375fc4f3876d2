"""Starts a fine-tuning on Ray Train and follows it."""

import logging
import threading
from concurrent.futures import wait
from contextlib import suppress
from typing import Any

from ray.train import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer

from cnl_ray.config import ResourceSettings
from cnl_ray.engine import cluster
from cnl_ray.engine.graph import Step
from cnl_ray.engine.processes import in_background, progress_bar, worker_runtime
from cnl_ray.engine.rendezvous import QuietTorchConfig
from cnl_ray.engine.resources import Workers, zero_stage
from cnl_ray.engine.worker_errors import worker_errors
from cnl_ray.engine.workspace import Workspace

_RESTARTS = 5
_START_ATTEMPT_SECONDS = 60  # Ray's own


def _train(config: dict[str, Any]) -> None:
    from cnl_ray.engine.training_worker import train  # only workers need the models

    train(config)


def fine_tune(
    step: Step, space: Workspace, workers: Workers, resources: ResourceSettings, placed: threading.Event
) -> dict[str, Any]:
    """Leaves a Hugging Face folder under `models/` and returns the summary. Sets `placed` once the workers train."""
    scratch = space.scratch(step)
    cluster.require_room(workers, resources)
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    training = space.training.model_copy(update={"zero_stage": zero_stage(space.training, workers)})
    (scratch / "progress.json").write_status({})
    trainer = TorchTrainer(
        _train,
        train_loop_config={"step": step, "space": space, "training": training},
        torch_config=QuietTorchConfig(),
        scaling_config=ScalingConfig(
            num_workers=workers.number, use_gpu=bool(workers.gpus), resources_per_worker=workers.bundle
        ),
        run_config=RunConfig(
            # Ray Train resumes a run of the same name, and a DeepSpeed checkpoint fits one layout only.
            name=f"workers-{workers.number}-zero-{training.zero_stage}-{'gpu' if workers.gpus else 'cpu'}",
            worker_runtime_env=worker_runtime(workers),
            storage_path=scratch.path,
            storage_filesystem=scratch.filesystem,
            checkpoint_config=CheckpointConfig(num_to_keep=1),
            failure_config=FailureConfig(
                max_failures=_RESTARTS,
                controller_failure_limit=1 + cluster.wait_seconds(resources) // _START_ATTEMPT_SECONDS,
            ),
        ),
    )
    with worker_errors(step.title), progress_bar(step.title, None, "step") as bar:
        fitting = in_background(trainer.fit)  # on the main thread it would take over Ctrl-C, and exit with 0
        while not wait([fitting], timeout=0.5).done:
            with suppress(OSError, KeyError, ValueError):
                progress = (scratch / "progress.json").read_json()
                if bar.total is None:
                    bar.reset(progress["steps"])  # the start-up is no guide to the time left
                    placed.set()
                bar.update(progress["step"] - bar.n)
        fitting.result()
        bar.total = bar.total or 1
        bar.update(bar.total - bar.n)
    return dict((space.folder(step) / "training.json").read_json())
