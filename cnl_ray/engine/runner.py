"""Runs the steps that are still to do, and records each one that finishes."""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from functools import partial
from posixpath import relpath

from cnl_ray.engine import capacity
from cnl_ray.engine.estimate import Countdown, Estimate
from cnl_ray.engine.graph import batches
from cnl_ray.engine.heap import release_freed_memory
from cnl_ray.engine.memory import memory_folder
from cnl_ray.engine.processes import in_background
from cnl_ray.engine.resources import Planner, Pool, Workers
from cnl_ray.engine.spread import as_tasks
from cnl_ray.engine.step import Barrier, Map, Pieces, Source, Step, Training
from cnl_ray.engine.stream import if_threaded, stream
from cnl_ray.engine.workspace import Workspace
from cnl_ray.files import Location
from cnl_ray.progress import spoken
from cnl_ray.run.folder import Result, RunFolder
from cnl_ray.run.shards import list_shards

log = logging.getLogger(__name__)

_ROOM_SECONDS = 1


@dataclass(frozen=True)
class Runner:
    run: RunFolder
    space: Workspace
    planner: Planner
    results: Mapping[str, Result]
    inputs: object = None  # for the sources

    def __call__(self, steps: Sequence[Step], waiting: Sequence[Step], estimate: Estimate | None = None) -> None:
        countdown = Countdown(estimate) if estimate else None
        for whole in batches(steps):
            release_freed_memory()
            if places := [waiting.index(step) + 1 for step in whole if step in waiting]:
                which = f"Step {places[0]}" if len(places) == 1 else f"Steps {places[0]} to {places[-1]}"
                titles = ", ".join(waiting[place - 1].title for place in places)
                left = f" ({spoken(countdown.begin(whole))} left in all)" if countdown else ""
                log.info(f"{which} of {len(waiting)}: {titles}{left}")
            if whole[0].trains:
                self._train(whole, waiting)
                continue
            for batch in batches([step for step in whole if step in waiting]):
                if isinstance(batch[0], Map | Pieces):
                    self._stream(batch)
                else:
                    self._alone(*batch)

    def _begin(self, *steps: Step) -> float:
        for step in steps:
            self.run.begin(self.results[step.name], self.space.scratch(step.name))
        return time.monotonic()

    def _finish(self, step: Step, seconds: float, rows: int, **facts: object) -> None:
        self.run.finish(self.results[step.name], seconds, rows, **facts)
        self.space.scratch(step.name).delete()

    def _alone(self, step: Step) -> None:
        started, facts = self._begin(step), {}
        if isinstance(step, Barrier):
            worker = capacity.require_room(Workers(1, 1, 0), self.planner.asked)
            watch = partial(capacity.require_nodes, worker, self.planner.asked)
            (rows,) = as_tasks(partial(_run_barrier, step), [self.space], 1, watch, step.name, num_cpus=1)
        else:
            assert isinstance(step, Source)
            rows = step.started(self.space)(self.inputs)
            facts = {"essence": essence} if (essence := step.essence(self.inputs)) else {}
        self._finish(step, time.monotonic() - started, rows, **facts)

    def _stream(self, steps: Sequence[Step], only: Pool | None = None) -> None:
        started, first = self._begin(*steps), steps[0]
        pieces = first.pieces() if isinstance(first, Pieces) else self._unmade([s for s in steps if isinstance(s, Map)])
        space = replace(self.space, memories={step.name: self._memory(step) for step in steps})
        done = [receipt["done"] for receipt in stream(steps, pieces, space, self.planner, only=only)]
        busy = {step.name: sum(each[step.name][1] for each in done if step.name in each) + 1e-9 for step in steps}
        elapsed = time.monotonic() - started
        for step in steps:  # they overlap, so each gets its share of the time
            counts = [each[step.name][0] for each in done if step.name in each]
            rows = max(counts) if isinstance(step, Pieces) else sum(counts)
            self._finish(step, elapsed * busy[step.name] / sum(busy.values()), rows, worker_seconds=busy[step.name])

    def _memory(self, step: Step) -> Location:
        """Those of other options or models go."""
        folder = memory_folder(self.run.root, self.results[step.name])
        for entry in folder.parent.entries():
            if entry.base_name != folder.name:
                (folder.parent / entry.base_name).delete()
        return folder

    def _unmade(self, steps: Sequence[Map]) -> list[str]:
        """The shards that some of these steps have yet to make."""
        root = self.space.root
        made = {step: {file.name for file in step.folder_in(root).files()} for step in steps}
        shards = (shard for earlier in steps[0].taken.values() for shard in list_shards(earlier.folder_in(root)))
        return [
            relpath(shard.path, root.path)
            for shard in shards
            if steps[0].takes(shard.name) and any(s.takes(shard.name) and shard.name not in made[s] for s in steps)
        ]

    def _train(self, steps: Sequence[Step], waiting: Sequence[Step]) -> None:
        """Side by side where there is room. The plan counts finished ones too, so a resumed job computes alike."""
        running: list[Future[None]] = []
        try:
            for (step,), workers in self.planner.pools(self.planner.first_nodes, steps):
                if step not in waiting:
                    continue
                while running and not capacity.has_room([workers], _ROOM_SECONDS):
                    running.pop().result()
                if not isinstance(step, Training):
                    # A further actor would take the place of a training worker that restarts.
                    self._stream([step], Pool([step], workers) if running else if_threaded(Pool([step], workers)))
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

    def _fine_tune(self, step: Training, workers: Workers, placed: threading.Event) -> None:
        started = self._begin(step)
        if step.brought:
            return self._finish(step, 0, 0)
        from cnl_ray.engine.training import fine_tune  # imports torch

        summary = fine_tune(step, self.space, workers, self.planner.asked, placed)
        return self._finish(step, time.monotonic() - started, summary["sentences"], training=summary)


def _run_barrier(step: Barrier, space: Workspace) -> int:
    return step.started(space)()
