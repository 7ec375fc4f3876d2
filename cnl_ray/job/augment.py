"""The main job: it settles and checks all it can, runs what the recipe still lacks, and reports."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from cnl_ray.config import Settings, resolve
from cnl_ray.engine import capacity, cluster, gpus
from cnl_ray.engine.connection import connected
from cnl_ray.engine.graph import Step, batches
from cnl_ray.engine.resources import Planner, Pool
from cnl_ray.engine.runner import Runner
from cnl_ray.engine.spread import spread
from cnl_ray.engine.work import Map
from cnl_ray.engine.workspace import Workspace
from cnl_ray.inputs import Inputs, survey, survey_text
from cnl_ray.job import choices, destination, first_release, languages, model_sources, outputs, revisions
from cnl_ray.recipe import recipe
from cnl_ray.store.run import Result, RunFolder

log = logging.getLogger(__name__)


def augment(given: Mapping[str, Any], dry_run: bool = False) -> dict[str, Any]:
    """Runs the job for these dotted settings and returns its report, or with `dry_run` its plan."""
    started = time.monotonic()
    given = choices.with_input(given)
    provisional = resolve({"preset": "cpu"} | given)
    inputs = survey(provisional.data, provisional.seed)
    with ExitStack() as stack:
        may_grow = stack.enter_context(connected())
        run, stored = destination.open_run(provisional)
        if stack.enter_context(capacity.requested(provisional.resources, may_grow)):
            cluster.check_storage(run.root)  # from the nodes that joined, too
        gpus.check(provisional.resources, only_planning=dry_run)
        language = languages.language_of(given, stored, inputs, run)
        preset, defaults = choices.preset_of(given, stored, run, language)
        given |= {"preset": preset, "language": language}
        if (data := resolve(defaults | given).data) != provisional.data:
            inputs = survey(data, provisional.seed, quiet=True)
        survey_text(inputs, spread)
        settings = choices.settle(given, defaults, inputs).changed({"out": str(run.root)})
        settings, space = stack.enter_context(model_sources.located(settings, run.root, recipe(settings)))
        steps = recipe(settings)
        working = [batch for batch in batches(steps) if batch[0].trains or issubclass(batch[0].work, Map)]

        def planned(sizes: Mapping[str, int]) -> tuple[Planner, list[Pool]]:
            planner = Planner(settings.resources, settings.training, sizes, cluster.nodes(), inputs.profile.sources)
            return planner, [pool for batch in working for pool in planner.pools(planner.first_nodes, batch)]

        planned({})  # refuses what cannot fit before any download
        identities = {role: model_sources.identity(model) for role, model in space.models.items()}
        results = _results(settings, steps, inputs, identities, space, run)
        waiting = first_release.caught_up([step for step in steps if not run.is_done(results[step.name])], run)
        busy = [step for batch in working if dry_run or set(batch) & set(waiting) for step in batch]
        for step in waiting:
            step.work.preflight(step.options, run.root)
        space = revisions.pinned(space, settings, busy)
        planner, pools = planned(model_sources.check(busy, settings, space, inputs.profile.entity_labels))
        if dry_run:
            return outputs.describe_plan(settings, inputs, pools, steps, waiting)
        log.info("Workers: " + "; ".join(f"{pool.name} {pool.workers}" for pool in pools) + ".")
        stack.enter_context(run.claimed())
        if outdated := [step.name for step in waiting if run.is_outdated(results[step.name])]:
            log.info(f"Settings or input changed, so these steps start over: {', '.join(outdated)}.")
        if waiting:
            run.mark(complete=False)
        run.record("preset", values=defaults)
        revisions.record(space, settings)
        run.config.write_bytes(settings.to_toml().encode())
        runner = Runner(run, model_sources.shared(space, identities, waiting), planner, results, inputs)
        startup = time.monotonic() - started
        runner(steps, waiting)
        outputs.export(run, settings)
        facts = {"seconds": time.monotonic() - started, "startup_seconds": startup, "skipped_records": inputs.skipped}
        report = outputs.write_report(run, settings, steps, waiting, facts)
        run.mark(complete=True)
        return report


def _results(
    settings: Settings,
    steps: Sequence[Step],
    inputs: Inputs,
    models: Mapping[str, str],
    space: Workspace,
    run: RunFolder,
) -> dict[str, Result]:
    """A step that the first release began with these settings keeps that release's fingerprint."""
    first = first_release.fingerprints(settings, [step.name for step in steps], inputs.hashes, models)
    hashes: dict[str, str] = {}
    for step in steps:
        hashes[step.name] = run.manifest(step.name).get("fingerprint", "")
        if hashes[step.name] != first.get(step.name):
            hashes[step.name] = step.fingerprint(hashes, models, *(inputs.hashes[key] for key in step.work.inputs))
    return {step.name: Result(step.name, space.folder(step), hashes[step.name]) for step in steps}
