"""The main job: it settles and checks all it can, runs what the recipe still lacks, and reports."""

import logging
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from functools import cache

from cnl_ray.config import Role, Settings, Values, resolve
from cnl_ray.core.errors import InputError, JobError
from cnl_ray.engine import capacity, cluster, forking, gpus
from cnl_ray.engine.connection import connected, joins_a_cluster
from cnl_ray.engine.estimate import estimate, share_left
from cnl_ray.engine.graph import pooled
from cnl_ray.engine.processes import signs_of_life
from cnl_ray.engine.resources import Planner, Pool
from cnl_ray.engine.runner import Runner
from cnl_ray.engine.spread import spread
from cnl_ray.engine.step import Step, the
from cnl_ray.engine.workspace import Workspace
from cnl_ray.files import Json, Location
from cnl_ray.inputs import Inputs, survey, survey_text
from cnl_ray.knowledge import survey_answers, survey_related
from cnl_ray.outputs import recogniser
from cnl_ray.outputs.export import export
from cnl_ray.outputs.report import describe_plan, write_report
from cnl_ray.preflight import choices, destination, example, languages, model_sources, revisions
from cnl_ray.preflight.amounts import amounts_of
from cnl_ray.preflight.plan import Plan, plan
from cnl_ray.preflight.request import Request
from cnl_ray.progress import how_long
from cnl_ray.recipe import recipe
from cnl_ray.run.answers import Given, keep
from cnl_ray.run.folder import RunFolder
from cnl_ray.steps.ask import Ask

log = logging.getLogger(__name__)


def augment(given: Values, unset: Collection[str] = (), dry_run: bool = False, answers: Sequence[str] = ()) -> Json:
    """Runs the job for these dotted settings and returns its report, or with `dry_run` its plan."""
    started = time.monotonic()
    with ExitStack() as stack:
        stack.enter_context(signs_of_life())
        run, request, settings, inputs, given_answers = _settled(given, unset, answers, dry_run, stack)
        settings, space = stack.enter_context(model_sources.located(settings, run.root, recipe(settings)))
        steps = recipe(settings)

        def planned(sizes: Mapping[Role, int]) -> tuple[Planner, list[Pool]]:
            planner = Planner(settings.resources, settings.training, sizes, cluster.nodes(), inputs.profile.sources)
            return planner, [pool for batch in pooled(steps) for pool in planner.pools(planner.first_nodes, batch)]

        planned({})  # refuses what cannot fit before any download
        identities = {role: model_sources.identity(model) for role, model in space.models.items()}
        todo = plan(steps, settings, identities, inputs, run)
        if todo.unanswered and not dry_run and _got_late_answers(steps, todo, run, space):
            todo = plan(steps, settings, identities, inputs, run)
        busy = [step for batch in pooled(steps) if dry_run or set(batch) & set(todo.waiting) for step in batch]
        if busy and not dry_run:
            forking.start()
        for step in todo.waiting:
            step.preflight(run.root)
        space = revisions.pinned(space, settings, busy)
        models = model_sources.described(busy, settings, space, inputs.profile.entity_labels)
        planner, pools = planned({role: model.parameters for role, model in models.items()})
        amounts = amounts_of(inputs, settings, models)
        del models  # their tokenizers take hundreds of megabytes
        left = {step: share_left(step, todo.results[step.name], run, space, amounts) for step in todo.waiting}
        expected = estimate(steps, left, planner, amounts)
        if dry_run:
            return describe_plan(settings, inputs, pools, steps, todo, expected)

        log.info("Workers: " + "; ".join(f"{pool.name} {pool.workers}" for pool in pools) + ".")
        stack.enter_context(run.claimed())
        keep(run.root, given_answers)
        if todo.waiting:
            log.info(how_long(expected.seconds, expected.is_guess))
        for name, why in todo.replaced.items():
            log.info(f"Replacing {name}: {why}.")
        run.mark(complete=run.is_complete and not todo.waiting)
        todo.save_mended(run)
        if any(step.trains for step in todo.waiting):
            recogniser.withdraw(run)
        revisions.record(space, settings)
        run.save_settings(settings, request.chosen)
        runner = Runner(run, model_sources.shared(space, identities, todo.waiting), planner, todo.results, inputs)
        startup = time.monotonic() - started
        runner(steps, todo.waiting, expected)
        export(run, settings)
        facts = {"seconds": time.monotonic() - started, "startup_seconds": startup, "skipped_records": inputs.skipped}
        report = write_report(run, settings, inputs, todo.waiting, facts, expected)
        run.mark(complete=True)
        return report


def _got_late_answers(steps: Sequence[Step], todo: Plan, run: RunFolder, space: Workspace) -> bool:
    """Asks the writer's server again what it left unanswered. Where it still fails, the run stays as it is."""
    ask = the(steps, Ask)
    with run.claimed():
        try:
            outdated = ask.started(space).ask_again()
        except (InputError, JobError) as error:
            log.warning(f"{run.root}: its unanswered requests stay so: {error}")
            return False
        if outdated:
            todo.save_mended(run)
            run.reopen(todo.results[ask.name], outdated)
    return bool(outdated)


def _settled(
    given: Values, unset: Collection[str], answers: Sequence[str], dry_run: bool, stack: ExitStack
) -> tuple[RunFolder, Request, Settings, Inputs, Given]:
    """Bad input is refused before a Ray is started for it."""
    connect, named = cache(lambda: stack.enter_context(connected())), resolve({"preset": "quick", **given})
    if named.out:
        run = RunFolder(Location.parse(named.out))
    else:
        is_here_temporary = joins_a_cluster() and connect() and cluster.is_temporary(".")
        run = RunFolder(destination.default_out(named.data.train, is_here_temporary))
    request = example.where_no_corpus_is_named(Request.on(run, given, unset), is_out_named=bool(named.out))
    provisional = choices.provisional(request)
    destination.check_paths(run, provisional, request)
    inputs = survey(provisional.data, provisional.seed)
    destination.refuse_another_corpus(run, inputs)
    survey_related(inputs)
    given_answers = survey_answers(inputs, run.root, answers)

    may_grow = connect()
    cluster.check_storage(run.root)
    if stack.enter_context(capacity.requested(provisional.resources, may_grow)):
        cluster.check_storage(run.root)  # from the nodes that joined, too
    gpus.check(provisional.resources, only_planning=dry_run)
    values = request.under(choices.preset_of(request), languages.language_of(request.values, inputs))
    if (data := choices.over_the_preset(values).data) != provisional.data:
        inputs = survey(data, provisional.seed, quiet=True)
        survey_related(inputs)
        given_answers = survey_answers(inputs, run.root, answers)
    survey_text(inputs, spread)
    if named.answers.count and not inputs.answers:
        log.warning(f"{run.root}: has no answers, though its settings count some. Add --answers OTHER_RUN/answers.")
    settings = choices.settle(values, inputs).changed({"out": str(run.root), "answers.count": len(inputs.answers)})
    return run, request, settings, inputs, given_answers
