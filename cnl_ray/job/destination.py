"""Where a job writes, and the guards against losing what is already there."""

from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from cnl_ray.config import Settings, read_config
from cnl_ray.core.errors import InputError
from cnl_ray.engine import cluster
from cnl_ray.files import Location, without_secrets
from cnl_ray.job.model_sources import locate
from cnl_ray.store.run import RunFolder

EXAMPLE = resources.files("cnl_ray") / "example"
INPUTS = ("train", "dev", "test", "unlabelled", "names")


def open_run(settings: Settings) -> tuple[RunFolder, Mapping[str, Any]]:
    """The run folder, unchanged, and the settings of the run that it holds, if any."""
    train = str(settings.data.train)
    root = Location.parse(settings.out) if settings.out else _default_out(train)
    cluster.check_storage(root)
    run, flat = RunFolder(root), settings.flat()
    elsewhere = ("evaluation.model", *["writer.model"] * bool(settings.writer.url))
    roles = [key.removesuffix(".model") for key in flat if key.endswith(".model") and key not in elsewhere]
    folders = [f"{role}.model" for role in roles if isinstance(locate(role, settings), Location)]
    for key in (*(f"data.{name}" for name in INPUTS), *folders):
        if key in flat and _lies_in(flat[key], root):
            raise InputError(f"{key} = {flat[key]} lies in the run folder, which the job rewrites. Copy it elsewhere.")
    stored = read_config(run.config) if run.is_run and run.config.exists() else {}
    earlier = stored.get("data.train", train)
    by_default = is_example(train) or not settings.out
    if by_default and not (is_example(train) and is_example(earlier)) and _name(earlier) != _name(train):
        raise InputError(
            f"{root} holds a run on {earlier}, which this command would replace. Go on with that run by "
            f"--config {run.config}, or name both --train and --out."
        )
    return run, stored


def _default_out(train: str) -> Location:
    name = "example" if is_example(train) else Path(train.partition("?")[0].rstrip("/*")).stem.strip("*") or "run"
    return Location.parse(Path("~/cnl-ray" if cluster.is_temporary(".") else ".") / "runs" / name)


def is_example(train: str) -> bool:
    return Path(train).parts[-3:] == ("cnl_ray", "example", "train.jsonl")  # of any installation


def _name(path: str) -> str:
    return str(Location.parse(path)) if "://" not in path else without_secrets(path)


def _lies_in(path: str, root: Location) -> bool:
    place = Location.parse(path)
    if place.is_local and root.is_local:
        return Path(place.path).resolve().is_relative_to(Path(root.path).resolve())
    return place.is_local == root.is_local and Path(place.path).is_relative_to(root.path)
