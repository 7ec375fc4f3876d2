"""The finished run that every stage is measured on, and the terms of the measurement."""

import os
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

import cnl_ray
from cnl_ray.config import Role, Settings
from cnl_ray.engine.step import Step
from cnl_ray.engine.workspace import Workspace
from cnl_ray.files import Location
from cnl_ray.preflight import model_sources
from cnl_ray.recipe import recipe
from cnl_ray.run import shards
from cnl_ray.run.folder import RunFolder
from cnl_ray.run.shards import Row


@dataclass(frozen=True)
class Job:
    settings: Settings
    root: Location
    models: Mapping[Role, str | Location]

    @property
    def space(self) -> Workspace:
        return Workspace(self.root, self.settings.training, self.models)

    def step(self, name: str) -> Step:
        return next(step for step in recipe(self.settings) if step.name == name)

    def work(self, name: str) -> Any:
        return self.step(name).started(self.space)

    def folder(self, name: str) -> Location:
        return self.step(name).folder_in(self.root)

    def pretrained(self, role: Role) -> str:
        return self.space.pretrained(role)

    def fine_tuned(self, role: Role) -> str:
        return self.pretrained(role) if self.step(role).brought else self.folder(role).path


@dataclass(frozen=True)
class Bench:
    job: Job
    device: torch.device
    threads: int
    rounds: int
    scale: float
    keys: tuple[str, ...]  # those wanted of the module at work
    scratch: Path
    cache: Path

    def size(self, default: int, least: int = 1) -> int:
        return max(least, round(default * self.scale))

    def changed(self, settings: Mapping[str, Any]) -> "Bench":
        return replace(self, job=replace(self.job, settings=self.job.settings.changed(settings)))

    def once(self) -> "Bench":
        return replace(self, rounds=1)

    def shards(self, step: str, rows: float = float("inf")) -> list[list[Row]]:
        """What a stage is given of a step's first training shards: whole ones, as near to `rows` as they come."""
        taken: list[list[Row]] = []
        for shard in shards.list_shards(self.job.folder(step), "train"):
            live = [r for r in shards.read_table(shard).to_pylist() if not r.get("reason") and not r.get("left_out")]
            if taken and sum(map(len, taken)) + len(live) / 2 > rows:
                break
            taken += [live] if live else []
        return taken

    def scratch_job(self, name: str) -> Job:
        """The job in an empty folder that borrows the run's models, so that nothing is written into the run."""
        root = self.scratch / name
        root.mkdir()
        for entry in ("run.json", "models"):
            (root / entry).symlink_to(Path(self.job.root.path, entry))
        job = replace(self.job, root=Location.parse(root))
        (job.folder("gold") / "profile.json").write_bytes((self.job.folder("gold") / "profile.json").read_bytes())
        return job


def say(message: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {message}", file=sys.stderr, flush=True)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def choose_device(name: str | None) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise cnl_ray.InputError("--device cuda: torch sees no GPU.")
    return torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))


def make_run(given: Mapping[str, Any]) -> str:
    """Leaves a finished run alone, since running it again would replace the times in its report."""
    out: str = given["out"]
    finished = RunFolder(Location.parse(out)).is_complete
    if not finished or "to do" in cnl_ray.augment(settings=given, dry_run=True)["steps"].values():
        say(f"running the job into {out}")
        cnl_ray.augment(settings=given)
    return out


def open_run(folder: str) -> Job:
    run = RunFolder(Location.parse(folder))
    if not run.root.is_local or not run.is_complete:
        raise cnl_ray.InputError(f"{run.root}: not a finished run on this machine.")
    settings = run.recorded().settings
    roles = model_sources.names(settings, recipe(settings))
    return Job(settings, run.root, {role: model_sources.locate(role, settings) for role in roles})
