"""What a finished job leaves for people: the report, and exports."""

import itertools
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from cnl_ray import formats
from cnl_ray.config import Settings
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.graph import Step
from cnl_ray.engine.resources import Pool
from cnl_ray.engine.spread import spread
from cnl_ray.files import without_secrets
from cnl_ray.inputs import Inputs
from cnl_ray.job import model_sources, recogniser, revisions
from cnl_ray.job.choices import expected_candidates
from cnl_ray.report import build_report, render_page
from cnl_ray.steps.ask import Ask
from cnl_ray.store import shards
from cnl_ray.store.run import RunFolder

log = logging.getLogger(__name__)

_RELEASED_NAMES = {"keywords": "annotate", "replace": "label", "write": "label", "text-label": "label"}  # of pools


def describe_plan(
    settings: Settings, inputs: Inputs, pools: Sequence[Pool], steps: Sequence[Step], waiting: Collection[Step]
) -> dict[str, Any]:
    workers = {step.title: pool.workers._asdict() for pool in pools for step in pool.steps}
    return _describe(settings, steps) | {
        "sources": inputs.profile.sources,
        "candidates": expected_candidates(settings, inputs),
        "requests": inputs.profile.sources * any(step.work is Ask for step in waiting),
        "pools": {pool.name: pool.workers._asdict() for pool in pools},
        "workers": workers | {name: workers[step] for step, name in _RELEASED_NAMES.items() if step in workers},
        "steps": {step.name: "to do" if step in waiting else "finished" for step in steps},
    }


def silver_sentences(run: RunFolder) -> Iterator[Sentence]:
    """As they are on disk now. A user may have edited them, so they are checked like any corpus."""
    files = run.silver.files()
    if any(not file.name.endswith(".parquet") or shards.count_rows(file) for file in files):
        yield from formats.read(run.silver.uri)


def export(run: RunFolder, settings: Settings) -> None:
    if not settings.export:
        return
    with run.replacing_export():
        for name in settings.export:
            gold = map(Sentence.from_row, shards.read_rows(run.gold, "train"))
            target = run.export / name / formats.default_name(name, "train")
            formats.write(itertools.chain(gold, silver_sentences(run)), target.uri, name, overwrite=True)


def write_report(
    run: RunFolder, settings: Settings, steps: Sequence[Step], ran: Collection[Step], facts: Mapping[str, Any]
) -> dict[str, Any]:
    manifests = {step: manifest for step in steps if (manifest := run.manifest(step.name))}
    about = _describe(settings, steps) | dict(facts)
    about["revisions"] = {name: at.rpartition("@")[2] for name, at in revisions.recorded(run.root).items()}
    about["steps"] = [
        {"name": step.name, "seconds": manifest["seconds"], "rows": manifest["rows"], "reused": step not in ran}
        for step, manifest in manifests.items()
    ]
    about["training"] = {step.name: facts["training"] for step, facts in manifests.items() if "training" in facts}
    about["recogniser"] = recogniser.describe(run, settings)
    report = refreshed_report(run, about)
    report["evaluation"] = run.evaluation()
    save_report(run, report)
    if not report["silver"]["sentences"]:
        log.warning(f"{run.silver} is empty: every candidate was rejected. {run.root / 'report.html'} shows why.")
    elif report["funnel"]["kept"] < settings.selection.count:
        log.warning(
            f"{run.silver} has {report['funnel']['kept']} of the {settings.selection.count} sentences asked for: "
            "no more passed the checks. Raise the samples, or selection.max_doubt."
        )
    return report


def refreshed_report(run: RunFolder, about: dict[str, Any]) -> dict[str, Any]:
    candidates, silver = (shards.bundles(shards.list_shards(folder)) for folder in (run.candidates, run.silver))
    return build_report(about, shards.read_rows(run.gold, "train"), candidates, silver, shards.rows_of, spread)


def save_report(run: RunFolder, report: dict[str, Any]) -> None:
    run.report.write_json(report)
    (run.root / "report.html").write_bytes(render_page(report).encode())
    recogniser.write_cards(run, report)


def _describe(settings: Settings, steps: Sequence[Step]) -> dict[str, Any]:
    is_served = any(step.work is Ask for step in steps)
    served = {"writer": f"{settings.writer.model} at {settings.writer.url}"} if is_served else {}
    return {
        "out": settings.out,
        "preset": settings.preset,
        "language": settings.language,
        "seed": settings.seed,
        "has_test": bool(settings.data.test),
        "keep_rate": settings.selection.keep_rate,
        "count": settings.selection.count or None,
        "models": {role: without_secrets(name) for role, name in model_sources.names(settings, steps).items()} | served,
    }
