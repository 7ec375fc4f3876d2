"""The main job: the order of its steps."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from cnl_ray.config import resolve
from cnl_ray.files import Location
from cnl_ray.pipeline import chains, cluster, destination, extra_input, gold, harvest, model_sources, outputs, preflight
from cnl_ray.pipeline.connection import connected
from cnl_ray.pipeline.job import Job
from cnl_ray.pipeline.pools import map_on_pool, run_as_task
from cnl_ray.pipeline.resources import Workers, plan
from cnl_ray.pipeline.selecting import write_selection
from cnl_ray.pipeline.steps import plan_steps
from cnl_ray.store import shards
from cnl_ray.store.run import RunFolder, Step

log = logging.getLogger(__name__)

# For each step that needs workers of the plan, which.
_WORKERS = {
    "tagger": "train tagger",
    "voters": "train voters",
    "text-label": "label",
    "write": "label",
    "replace": "label",
    "keywords": "annotate",
    "generator": "train generator",
    "fuse": "generate",
}


def augment(given: Mapping[str, Any], dry_run: bool = False) -> dict[str, Any]:
    """Runs the job for these dotted settings and returns its report, or with `dry_run` its plan."""
    started = time.monotonic()
    given = preflight.with_input(given)
    provisional = resolve({"preset": "quick"} | given)
    corpus = gold.survey(provisional.data, provisional.seed)
    extra = extra_input.survey(corpus)
    with ExitStack() as stack:
        may_grow = stack.enter_context(connected())
        run, stored = destination.open_run(provisional)
        if provisional.resources.gpus:
            stack.enter_context(cluster.gpus_requested(provisional.resources, may_grow))
            cluster.check_storage(run.root)  # from the nodes that joined, too
        settings = preflight.settle(given, stored, extra)
        in_use = chains.roles_of(chains.step_names(settings))
        job = preflight.locate_models(settings.changed({"out": str(run.root)}), run.root, in_use)
        plan(cluster.nodes(), job.settings, {})  # refuses what cannot fit before any download
        stack.enter_context(preflight.node_caches_cleared(job))
        identities = {role: model_sources.identity(model) for role, model in job.models.items()}
        steps = plan_steps(job, extra, identities)
        waiting = [name for name, step in steps.items() if not run.is_done(step)]
        roles = in_use if dry_run else chains.roles_of(waiting)
        workers = plan(cluster.nodes(), job.settings, preflight.check_models(job, roles, corpus.profile.entity_labels))
        workers = {pool: workers[pool] for step, pool in _WORKERS.items() if step in steps}
        if dry_run:
            return outputs.describe_plan(job, extra, workers, list(steps), waiting)
        log.info("Workers: " + "; ".join(f"{name} {size}" for name, size in workers.items()) + ".")
        stack.enter_context(run.claimed())
        if outdated := [name for name in waiting if run.is_outdated(steps[name])]:
            log.info(f"Settings or input changed, so these steps start over: {', '.join(outdated)}.")
        if waiting:
            run.mark(complete=False)
        run.config.write_bytes(job.settings.to_toml().encode())
        runner = Runner(preflight.with_shared_models(job, identities, roles), run, steps, workers)
        startup = time.monotonic() - started
        runner.run_all(extra)
        outputs.export(run, job.settings)
        timing = {
            "seconds": time.monotonic() - started,
            "startup_seconds": startup,
            "skipped_records": corpus.skipped + extra.skipped,
        }
        report = outputs.write_report(run, job.settings, list(steps), runner.ran, timing)
        run.mark(complete=True)
        return report


class Runner:
    def __init__(self, job: Job, run: RunFolder, steps: Mapping[str, Step], workers: Mapping[str, Workers]) -> None:
        self.job, self.run, self.steps, self.workers = job, run, steps, workers
        self.ran: set[str] = set()

    def run_all(self, extra: extra_input.ExtraInput) -> None:
        """Each line does nothing where the job has no such step, or has finished it."""
        job, on, resources = self.job, chains.chains(self.job.settings), self.job.settings.resources
        self._step("gold", lambda: {"rows": gold.write_gold(extra.corpus, job.folder("gold"))})
        self._step("test", lambda: {"rows": gold.write_test(extra.corpus, job.folder("test"))})
        self._step("text", lambda: {"rows": extra_input.write_text(extra, job.folder("text"))})
        self._fine_tune("tagger")
        self._step("voters", self._train_voters)
        self._pool(on.get("unlabelled", []), shards.list_shards(job.folder("text")))
        self._pool(on.get("continuation", []), shards.list_shards(job.folder("gold"), "train"))
        self._step("harvest", lambda: {"rows": run_as_task("harvest", harvest.write_harvest, resources, job)})
        self._step("mentions", lambda: {"rows": harvest.write_mentions(job, extra.names())})
        sources = harvest.source_shards(job)
        self._pool(on.get("mention", []), sources)
        self._pool(["keywords", "embed"], sources + shards.list_shards(job.folder("gold"), "dev"))
        self._fine_tune("generator")
        self._step("index", lambda: {"rows": run_as_task("index", _write_index, resources, job)})
        self._pool(on.get("part", []), sources)
        self._select()

    def _begin(self, *names: str) -> list[str]:
        """Those of the steps that are still to do, now begun."""
        waiting = [name for name in names if name in self.steps and not self.run.is_done(self.steps[name])]
        for name in waiting:
            self.run.begin(self.steps[name], self.job.folder(f"{name}-training"))
        self.ran.update(waiting)
        return waiting

    def _step(self, name: str, work: Callable[[], dict[str, Any]]) -> None:
        if self._begin(name):
            started = time.monotonic()
            facts = work()
            self.run.finish(self.steps[name], time.monotonic() - started, **facts)

    def _fine_tune(self, role: str) -> None:
        def work() -> dict[str, Any]:
            if getattr(self.job.settings, role).trained:
                return {"rows": 0}
            from cnl_ray.pipeline.train import fine_tune  # imports torch

            summary = fine_tune(self.job, role, self.workers[f"train {role}"])
            return {"rows": summary["sentences"], "training": summary}

        self._step(role, work)
        self.job.folder(f"{role}-training").delete()

    def _train_voters(self) -> dict[str, Any]:
        job, workers = self.job, self.workers["train voters"]
        waiting = [i for i in range(job.settings.voter.count) if not (job.folder("voters") / f"{i}.done").exists()]
        trained = map_on_pool(
            "train voters", partial(_voter_worker, job), waiting, workers, job.settings.resources, "model"
        )
        return {"rows": max(trained, default=0)}

    def _pool(self, steps: list[str], inputs: list[Location]) -> None:
        if not (chain := self._begin(*steps)):
            return
        started, pool = time.monotonic(), _WORKERS[steps[0]]
        finished = set.intersection(*({file.name for file in self.job.folder(name).files()} for name in chain))
        pieces = [shard.name for shard in inputs if shard.name not in finished]
        rows: Counter[str] = Counter()
        busy = dict.fromkeys(chain, 1e-9)
        make_worker = partial(_shard_worker, self.job, chain)
        for result in map_on_pool(
            " → ".join(chain), make_worker, pieces, self.workers[pool], self.job.settings.resources
        ):
            for name, (count, seconds) in result.items():
                rows[name] += count
                busy[name] += seconds
        elapsed = time.monotonic() - started
        for name in chain:  # the stages overlap, so each gets its share of the pool's time
            share = busy[name] / sum(busy.values())
            self.run.finish(self.steps[name], elapsed * share, rows[name], worker_seconds=busy[name])

    def _select(self) -> None:
        if waiting := self._begin("candidates", "silver"):
            started = time.monotonic()
            rows = run_as_task("select", write_selection, self.job.settings.resources, self.job, waiting)
            for name in waiting:
                self.run.finish(self.steps[name], (time.monotonic() - started) / len(waiting), rows[name])


# These import on the worker, so that the driver loads neither FAISS nor the models.
def _shard_worker(job: Job, chain: list[str]) -> Callable[[str], Any]:
    from cnl_ray.pipeline.shard_worker import ShardWorker
    from cnl_ray.pipeline.stages import STAGES

    return ShardWorker(job, {name: STAGES[name] for name in chain})


def _voter_worker(job: Job) -> Callable[[int], int]:
    from cnl_ray.pipeline.voters import VoterWorker

    return VoterWorker(job)


def _write_index(job: Job) -> int:
    from cnl_ray.pipeline.indexing import write_index

    return write_index(job)
