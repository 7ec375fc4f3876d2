"""Runs the steps that are still to do, and records each one that finishes."""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from posixpath import relpath
from typing import Any

from cnl_ray.engine import capacity
from cnl_ray.engine.graph import Step, batches
from cnl_ray.engine.processes import in_background
from cnl_ray.engine.resources import Planner, Pool, Workers
from cnl_ray.engine.spread import as_tasks
from cnl_ray.engine.stream import stream
from cnl_ray.engine.work import Map, SmallTrainings, Source, Work
from cnl_ray.engine.worker import run_barrier, takes
from cnl_ray.engine.workspace import Workspace
from cnl_ray.store.run import Result, RunFolder

log = logging.getLogger(__name__)

_ROOM_SECONDS = 1


@dataclass(frozen=True)
class Runner:
    run: RunFolder
    space: Workspace
    planner: Planner
    results: Mapping[str, Result]
    inputs: Any = None  # for the sources

    def __call__(self, steps: Sequence[Step], waiting: Sequence[Step]) -> None:
        for whole in batches(steps):
            if whole[0].trains:
                self._train(whole, waiting)
                continue
            for batch in batches([step for step in whole if step in waiting]):
                if issubclass(batch[0].work, Map):
                    self._stream(batch)
                else:
                    self._alone(*batch)

    def _begin(self, *steps: Step) -> float:
        for step in steps:
            self.run.begin(self.results[step.name], self.space.scratch(step))
        return time.monotonic()

    def _finish(self, step: Step, seconds: float, rows: int, **facts: Any) -> None:
        self.run.finish(self.results[step.name], seconds, rows, **facts)
        self.space.scratch(step).delete()

    def _alone(self, step: Step) -> None:
        started = self._begin(step)
        if issubclass(step.work, Source):
            rows = step.work(step, self.space)(self.inputs)
        else:
            worker = capacity.require_room(Workers(1, 1, 0), self.planner.asked)
            watch = partial(capacity.require_nodes, worker, self.planner.asked)
            (rows,) = as_tasks(partial(run_barrier, space=self.space), [step], 1, watch, step.name, num_cpus=1)
        self._finish(step, time.monotonic() - started, rows)

    def _stream(self, steps: Sequence[Step], only: Pool | None = None) -> None:
        started, first = self._begin(*steps), steps[0]
        if issubclass(first.work, SmallTrainings):
            pieces = first.work.pieces(first.options)
        else:
            made = {step: {file.name for file in self.space.folder(step).files()} for step in steps}
            shards = [shard for shard in Work(first, self.space).shards() if takes(first, shard.name)]
            lacking = (s for s in shards if any(takes(step, s.name) and s.name not in made[step] for step in steps))
            pieces = [relpath(shard.path, self.space.root.path) for shard in lacking]
        done = [receipt["done"] for receipt in stream(steps, pieces, self.space, self.planner, only=only)]
        busy = {step.name: sum(each[step.name][1] for each in done if step.name in each) + 1e-9 for step in steps}
        elapsed = time.monotonic() - started
        for step in steps:  # they overlap, so each gets its share of the time
            counts = [each[step.name][0] for each in done if step.name in each]
            rows = max(counts) if step.trains else sum(counts)
            self._finish(step, elapsed * busy[step.name] / sum(busy.values()), rows, worker_seconds=busy[step.name])

    def _train(self, steps: Sequence[Step], waiting: Sequence[Step]) -> None:
        """Side by side where there is room. The plan counts finished ones too, so a resumed job computes alike."""
        running: list[Future[None]] = []
        try:
            for (step,), workers in self.planner.pools(self.planner.first_nodes, steps):
                if step not in waiting:
                    continue
                while running and not capacity.has_room([workers], _ROOM_SECONDS):
                    running.pop().result()
                if issubclass(step.work, SmallTrainings):
                    # A further actor would take the place of a training worker that restarts.
                    self._stream([step], Pool([step], workers) if running else None)
                    continue
                placed = threading.Event()
                running.append(in_background(partial(self._fine_tune, step, workers, placed)))
                while not placed.is_set() and not wait(running[-1:], _ROOM_SECONDS).done:
                    pass
                if running[-1].done():
                    running.pop().result()
        except Exception as error:
            if running:  # its work is kept, and it must not outlive the claim on the folder
                log.warning(f"the job ends once its other training is through, because of this: {error}")
                wait(running)
            raise
        for training in running:
            training.result()

    def _fine_tune(self, step: Step, workers: Workers, placed: threading.Event) -> None:
        started = self._begin(step)
        if step.brought:
            return self._finish(step, 0, 0)
        from cnl_ray.engine.training import fine_tune  # imports torch

        summary = fine_tune(step, self.space, workers, self.planner.asked, placed)
        return self._finish(step, time.monotonic() - started, summary["sentences"], training=summary)
