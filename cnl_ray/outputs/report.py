"""What a job says of itself: its plan before, and its report after."""

import logging
from collections.abc import Collection, Mapping, Sequence

from cnl_ray.config import Settings
from cnl_ray.core.errors import DamagedFile
from cnl_ray.engine.estimate import Estimate
from cnl_ray.engine.resources import Pool
from cnl_ray.engine.spread import spread
from cnl_ray.engine.step import Step, find
from cnl_ray.files import Json, without_secrets
from cnl_ray.inputs import Inputs
from cnl_ray.outputs import recogniser
from cnl_ray.preflight import model_sources, revisions
from cnl_ray.preflight.choices import expected_candidates
from cnl_ray.preflight.plan import Plan
from cnl_ray.recipe import recipe
from cnl_ray.report import build_report, render_page
from cnl_ray.run import shards
from cnl_ray.run.folder import RunFolder
from cnl_ray.steps.ask import Ask

log = logging.getLogger(__name__)


def describe_plan(
    settings: Settings, inputs: Inputs, pools: Sequence[Pool], steps: Sequence[Step], plan: Plan, expected: Estimate
) -> Json:
    return _describe(settings, "test" in inputs.corpora) | {
        "sources": inputs.profile.sources,
        "candidates": expected_candidates(settings, inputs),
        "requests": inputs.profile.sources * bool(find(plan.waiting, Ask)) + plan.unanswered,
        "unanswered": plan.unanswered,
        "pools": {pool.name: pool.workers._asdict() for pool in pools},
        "steps": {step.name: "to do" if step in plan.waiting else "finished" for step in steps},
        "replaced": plan.replaced,
        "seconds": expected.seconds,
        "step_seconds": dict(expected.steps),
        "rough_guess": expected.is_guess,
    }


def write_report(
    run: RunFolder,
    settings: Settings,
    inputs: Inputs,
    ran: Collection[Step],
    facts: Mapping[str, float],
    expected: Estimate,
) -> Json:
    manifests = {step.name: manifest for step in recipe(settings) if (manifest := run.manifest(step.name))}
    about, names = _describe(settings, "test" in inputs.corpora) | dict(facts), {step.name for step in ran}
    about["revisions"] = {name: at.rpartition("@")[2] for name, at in revisions.recorded(run.root).items()}
    about["steps"] = [
        {"name": name, "seconds": manifest["seconds"], "rows": manifest["rows"], "reused": name not in names}
        | {"estimated_seconds": expected.steps.get(name)}
        for name, manifest in manifests.items()
    ]
    about["estimated_seconds"] = expected.seconds
    about["training"] = {name: facts["training"] for name, facts in manifests.items() if "training" in facts}
    about["recogniser"] = recogniser.describe(run, settings)
    report = save_report(run, about)
    if not report["silver"]["sentences"]:
        log.warning(f"{run.silver} is empty: every candidate was rejected. {run.root / 'report.html'} shows why.")
    elif report["funnel"]["kept"] < settings.selection.count:
        log.warning(
            f"{run.silver} has {report['funnel']['kept']} of the {settings.selection.count} sentences asked for: "
            "no more passed the checks. Raise the samples, or selection.max_doubt."
        )
    return report


def about_job(run: RunFolder, settings: Settings) -> Json:
    """What the last job reported of itself, for the run as it is now and where it is now."""
    if not run.report.exists():
        raise DamagedFile(f"{run.report}: is gone.")
    now = _describe(settings, bool(shards.list_shards(run.test)))
    return dict(run.report.read_json()["run"]) | now | {"out": str(run.root)}


def save_report(run: RunFolder, about: Json) -> Json:
    """Counts the shards anew, since the user may have edited them."""
    candidates, silver = (shards.bundles(shards.list_shards(folder)) for folder in (run.candidates, run.silver))
    report = build_report(about, shards.read_rows(run.gold, "train"), candidates, silver, shards.rows_of, spread)
    report["evaluation"] = run.evaluation()
    run.report.write_json(report)
    (run.root / "report.html").write_bytes(render_page(report).encode())
    recogniser.write_cards(run, report)
    return report


def _describe(settings: Settings, has_test: bool) -> Json:
    steps = recipe(settings)
    models: Json = {role: without_secrets(name) for role, name in model_sources.names(settings, steps).items()}
    return {
        "out": settings.out,
        "preset": settings.preset,
        "language": settings.language,
        "seed": settings.seed,
        "has_test": has_test,
        "has_text": bool(settings.data.unlabelled),
        "has_related": bool(settings.data.related),
        "answers": settings.answers.count,
        "keep_rate": settings.selection.keep_rate,
        "count": settings.selection.count or None,
        "models": models
        | ({"writer": f"{settings.writer.model} at {settings.writer.url}"} if find(steps, Ask) else {}),
    }
