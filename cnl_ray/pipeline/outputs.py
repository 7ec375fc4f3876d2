"""What a finished job leaves for people: the report, and exports."""

import itertools
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from cnl_ray import formats
from cnl_ray.config import Settings
from cnl_ray.core.sentence import Sentence
from cnl_ray.files import without_secrets
from cnl_ray.pipeline import chains
from cnl_ray.pipeline.extra_input import ExtraInput
from cnl_ray.pipeline.job import Job
from cnl_ray.pipeline.preflight import expected_candidates
from cnl_ray.pipeline.resources import Workers
from cnl_ray.report import build_report, render_page
from cnl_ray.store import shards
from cnl_ray.store.run import RunFolder

log = logging.getLogger(__name__)


def describe_plan(
    job: Job, extra: ExtraInput, workers: Mapping[str, Workers], steps: Sequence[str], waiting: Collection[str]
) -> dict[str, Any]:
    return _describe(job.settings) | {
        "sources": extra.corpus.profile.sources,
        "candidates": expected_candidates(job.settings, extra),
        "workers": {name: size._asdict() for name, size in workers.items()},
        "steps": {name: "to do" if name in waiting else "finished" for name in steps},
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
    run: RunFolder, settings: Settings, steps: Sequence[str], ran: Collection[str], facts: Mapping[str, Any]
) -> dict[str, Any]:
    manifests = {name: run.manifest(name) for name in steps}
    about = _describe(settings) | dict(facts)
    about["steps"] = [
        {"name": name, "seconds": manifest["seconds"], "rows": manifest["rows"], "reused": name not in ran}
        for name, manifest in manifests.items()
    ]
    about["training"] = {name: manifest["training"] for name, manifest in manifests.items() if "training" in manifest}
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
    return build_report(
        about, shards.read_rows(run.gold, "train"), shards.read_rows(run.candidates), shards.read_rows(run.silver)
    )


def save_report(run: RunFolder, report: dict[str, Any]) -> None:
    run.report.write_json(report)
    (run.root / "report.html").write_bytes(render_page(report).encode())


def _describe(settings: Settings) -> dict[str, Any]:
    roles = chains.roles_of(chains.step_names(settings))
    return {
        "out": settings.out,
        "preset": settings.preset,
        "language": settings.language,
        "seed": settings.seed,
        "has_test": bool(settings.data.test),
        "keep_rate": settings.selection.keep_rate,
        "count": settings.selection.count or None,
        "models": {role: without_secrets(getattr(settings, role).model) for role in roles},
    }
