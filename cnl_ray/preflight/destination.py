"""Where a job writes, and the guards against losing what is already there."""

import glob
from contextlib import suppress
from pathlib import Path

import numpy as np

from cnl_ray.config import ROLES, Settings
from cnl_ray.core.errors import InputError
from cnl_ray.core.filters import text_key
from cnl_ray.files import Location
from cnl_ray.inputs import Inputs
from cnl_ray.preflight.example import is_example
from cnl_ray.preflight.model_sources import is_folder_name
from cnl_ray.preflight.request import Request
from cnl_ray.run import shards
from cnl_ray.run.folder import RunFolder

_LEAST_SHARED = 0.5  # of the run's sentences, for a corpus to count as its own, grown or corrected


def default_out(train: str | None, is_here_temporary: bool) -> Location:
    is_own = train and not is_example(train)
    name = (Path(str(train).partition("?")[0].rstrip("/*")).stem.strip("*") or "run") if is_own else "example"
    return Location.parse(Path("~/cnl-ray" if is_here_temporary else ".") / "runs" / name)


def input_paths(settings: Settings) -> dict[str, str]:
    data = settings.data
    paths = {
        "train": data.train,
        "dev": data.dev,
        "test": data.test,
        "unlabelled": data.unlabelled,
        "names": data.names,
    }
    return {f"data.{name}": path for name, path in paths.items() if path}


def check_paths(run: RunFolder, settings: Settings, request: Request) -> None:
    loaded = [role for role in ROLES if role != "evaluation" and not (role == "writer" and settings.writer.url)]
    folders = {f"{role}.model": name for role in loaded if is_folder_name(name := settings.model_of(role))}
    paths = [*input_paths(settings).items(), *(("data.related", path) for path in settings.data.related)]
    for key, path in (*paths, *folders.items()):
        if _lies_in(path, run.root):
            raise InputError(f"{key} = {path} lies in the run folder, which the job rewrites. Copy it elsewhere.")
    for key, path in paths:
        if (
            key not in request.given
            and not glob.has_magic(path.partition("?")[0])
            and not Location.parse(path).exists()
        ):
            way_out = "" if key == "data.train" else f", or go on without it by --unset {key}"
            raise InputError(
                f"{path}: the run was given this as {key}, and it is gone. Name it by --{key[5:]}{way_out}."
            )


def refuse_another_corpus(run: RunFolder, inputs: Inputs) -> None:
    files = shards.list_shards(run.gold, "train")
    if not len(stored := np.unique(np.concatenate([np.empty(0, np.int64), *map(_keys_in, files)]))):
        for file in files:
            shards.read_table(file)  # none can be read, and this says why
        return
    given = np.unique(np.fromiter((text_key(sentence.tokens) for sentence in inputs.training_file()), np.int64))
    if (shared := len(np.intersect1d(stored, given))) < _LEAST_SHARED * len(stored):
        raise InputError(
            f"{run.root} holds a run on another corpus: {inputs.data.train} has {shared:,} of its {len(stored):,} "
            f"sentences. Name a new --out, or delete that folder. Its own command is: {run.command}"
        )


def _keys_in(shard: Location) -> np.ndarray:
    with suppress(InputError):  # a damaged one, which its step will name
        return np.fromiter((text_key(row["tokens"]) for row in shards.rows_of([shard], ["tokens"])), np.int64)
    return np.empty(0, np.int64)


def _lies_in(path: str, root: Location) -> bool:
    place = Location.parse(path)
    if place.is_local and root.is_local:
        return Path(place.path).resolve().is_relative_to(Path(root.path).resolve())
    return place.is_local == root.is_local and Path(place.path).is_relative_to(root.path)
