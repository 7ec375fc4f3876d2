"""Reading run folders in tests."""

import json
import shutil

import pyarrow.parquet as pq

import cnl_ray
from cnl_ray import formats
from cnl_ray.config import read_config, resolve
from cnl_ray.engine.workspace import Workspace
from cnl_ray.files import Location
from cnl_ray.recipe import recipe
from cnl_ray.run.folder import RunFolder


def opened(run, **changes):
    """The run's settings, its steps by name, and its workspace."""
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    settings = resolve(read_config(str(run / "config.toml")) | changes)
    steps = {step.name: step for step in recipe(settings)}
    models = {role: settings.model_of(role) for step in steps.values() for role in step.needed_models}
    return settings, steps, Workspace(Location.parse(run), settings.training, models)


def rows(folder):
    return [row for shard in sorted(folder.glob("*.parquet")) for row in pq.read_table(shard).to_pylist()]


def distinct_in_export(run, format="jsonl"):
    return len({s.tokens for s in formats.read(str(run / "export" / format / formats.default_name(format, "train")))})


def manifest(run, step):
    return json.loads((run / "manifests" / f"{step}.json").read_text())


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def steps_run(report):
    return [step["name"] for step in report["run"]["steps"] if not step["reused"]]


def steps_to_do(**arguments):
    """By the plan alone, which starts no worker."""
    return [name for name, state in cnl_ray.augment(**arguments, dry_run=True)["steps"].items() if state == "to do"]


def recorded(run):
    return RunFolder(Location.parse(run)).recorded().settings


def cut(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def copy_run(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


def assert_whole(run, samples=6):
    """Every source has all its candidates once, and silver is exactly those without a reason."""
    train = [row for shard in sorted((run / "gold").glob("train-*")) for row in pq.read_table(shard).to_pylist()]
    sources = [row["number"] for row in train if not row["left_out"]]
    candidates = rows(run / "candidates")
    assert sorted(row["id"] for row in candidates) == sorted(f"silver-{n}-{i}" for n in sources for i in range(samples))
    assert [row["id"] for row in rows(run / "silver")] == [row["id"] for row in candidates if not row["reason"]]
    assert rows(run / "silver")
