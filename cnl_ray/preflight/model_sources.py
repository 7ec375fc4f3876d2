"""Where each model comes from: the hub, or a folder that must reach every node. And whether it will do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cnl_ray.config import Role, Settings
from cnl_ray.core.errors import InputError
from cnl_ray.engine import cluster
from cnl_ray.engine.step import Step
from cnl_ray.engine.workspace import Workspace
from cnl_ray.files import Location
from cnl_ray.run.damage import remedied, require_whole
from cnl_ray.run.folder import digest

if TYPE_CHECKING:
    from cnl_ray.models.checks import Described


def names(settings: Settings, steps: Sequence[Step]) -> dict[Role, str]:
    """The models that the steps load, by role."""
    return {role: settings.model_of(role) for step in steps for role in step.needed_models}


def is_folder_name(name: str) -> bool:
    return "://" in name or name.startswith(("/", ".", "~")) or Path(name).is_dir()


def locate(role: Role, settings: Settings) -> str | Location:
    if not is_folder_name(name := settings.model_of(role)):
        return name
    folder = Location.parse(name)
    if not folder.is_folder():
        raise InputError(f"{role}.model = {name}: no such folder.")
    return folder


@contextmanager
def located(settings: Settings, root: Location, steps: Sequence[Step]) -> Iterator[tuple[Settings, Workspace]]:
    """The settings with absolute paths, and a workspace whose downloads the nodes drop at the end."""
    space = Workspace(root, settings.training, {role: locate(role, settings) for role in names(settings, steps)})
    folders = {role: model for role, model in space.models.items() if isinstance(model, Location)}
    try:
        yield settings.changed({f"{role}.model": str(at) for role, at in folders.items() if at.is_local}), space
    finally:
        if not all(place.is_local for place in (root, *folders.values())):
            cluster.on_every_node(lambda: space.clear_node_cache(), timeout=5)


def check(steps: Sequence[Step], settings: Settings, space: Workspace, labels: Sequence[str] = ()) -> dict[Role, int]:
    """The models' sizes, by role."""
    return {role: model.parameters for role, model in described(steps, settings, space, labels).items()}


def described(
    steps: Sequence[Step], settings: Settings, space: Workspace, labels: Sequence[str] = ()
) -> dict[Role, Described]:
    """Refuses a model that does not suit a step."""
    if not (kinds := {role: kind for step in steps for role, kind in step.needed_models.items()}):
        return {}
    from cnl_ray.models.checks import check_model  # seconds to import, and a finished run needs no model

    subjects = {role: f"{role}.model = {name}" for role, name in names(settings, steps).items()}
    for role in kinds:
        if isinstance(folder := space.models[role], Location):
            with remedied(f"Copy or download {subjects[role]} again."):
                require_whole(folder)
    found = {role: check_model(subjects[role], space.pretrained(role), kind) for role, kind in kinds.items()}
    for step in (*steps, *(read for each in steps for read in each.reads if read.trains)):
        for role in step.needed_models.keys() & found.keys():
            if fault := step.fault(found[role], labels):
                raise InputError(f"{subjects[role]}: {fault}.")
    return found


def identity(model: str | Location) -> str:
    """A folder counts by its contents, so moving it repeats no step and retraining it does."""
    return model if isinstance(model, str) else digest(model)


def shared(space: Workspace, identities: Mapping[Role, str], steps: Sequence[Step]) -> Workspace:
    if space.root.is_local and len(cluster.nodes()) == 1:
        return space
    roles = {role for step in steps for role in step.needed_models}
    copies = {role: _shared(space.models[role], identities[role], space.root) for role in roles}
    return replace(space, models={**space.models, **copies})


def _shared(model: str | Location, model_identity: str, root: Location) -> str | Location:
    """The model as other nodes can load it: a folder on this node goes into the run's storage."""
    if isinstance(model, str) or not model.is_local:
        return model
    copy = root / "work" / "models" / model_identity
    finished = copy.parent / f"{model_identity}.done"
    if not finished.exists():
        model.copy_to(copy)
        finished.write_bytes(b"")
    return copy
