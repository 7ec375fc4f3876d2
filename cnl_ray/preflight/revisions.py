"""A run keeps to the commit of each hub model that it first loaded, so that old and new rows never mix."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cnl_ray.config import FORMAT_VERSION, Settings
from cnl_ray.engine.step import Step
from cnl_ray.engine.workspace import Workspace
from cnl_ray.files import Location
from cnl_ray.preflight.model_sources import names
from cnl_ray.run.damage import remedied


def recorded(root: Location) -> dict[str, str]:
    """Each model's name, and that name with its commit."""
    with remedied("Delete it, and the run takes each model's newest commit for the steps that are left."):
        return dict(_file(root).read_json()["models"]) if _file(root).exists() else {}


def pinned(space: Workspace, settings: Settings, steps: Sequence[Step]) -> Workspace:
    known = recorded(space.root)
    on_hub = {role: name for role, name in names(settings, steps).items() if isinstance(space.models[role], str)}
    commits = {role: known.get(name) or _newest(name) for role, name in on_hub.items()}
    return replace(space, models={**space.models, **commits})


def record(space: Workspace, settings: Settings) -> None:
    """Of a workspace that `pinned` gave."""
    on_hub = {settings.model_of(role): at for role, at in space.models.items() if isinstance(at, str)}
    if models := {name: at for name, at in on_hub.items() if at != name} | recorded(space.root):
        _file(space.root).write_json({"format_version": FORMAT_VERSION, "models": models})


def _newest(name: str) -> str:
    """The name alone where the hub does not know it: the check of the models says why."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HfHubHTTPError

    repository, _, revision = name.partition("@")
    with suppress(OSError, ValueError, HfHubHTTPError):
        return f"{repository}@{Path(hf_hub_download(repository, 'config.json', revision=revision or None)).parent.name}"
    return name


def _file(root: Location) -> Location:
    return root / "manifests" / "revisions.json"
