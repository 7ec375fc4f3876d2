"""What every worker is told about the job, and how it gets the job's files onto its node."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import ray
from filelock import FileLock

from cnl_ray.config import Settings
from cnl_ray.files import Location

_FOLDERS = {
    "gold": "gold",
    "tagger": "models/tagger",
    "generator": "models/generator",
    "voters": "models/voters",
    "candidates": "candidates",
    "silver": "silver",
}


def step_folder(root: Location, step: str) -> Location:
    return root / _FOLDERS.get(step, f"work/{step}")


@dataclass(frozen=True)
class Job:
    settings: Settings
    root: Location
    models: Mapping[str, str | Location] = field(default_factory=dict)  # by role: a hub name, or a folder
    token: str = field(default_factory=lambda: os.urandom(6).hex())

    def folder(self, step: str) -> Location:
        return step_folder(self.root, step)

    def pretrained(self, role: str) -> str:
        """A name that `from_pretrained` loads on this node."""
        model = self.models[role]
        return model if isinstance(model, str) else self.fetch(model)

    def fine_tuned(self, role: str) -> str:
        return self.pretrained(role) if getattr(self.settings, role).trained else self.fetch(self.folder(role))

    def fetch(self, folder: Location) -> str:
        """The folder on this node's disk, downloaded once however many workers ask."""
        if folder.is_local:
            return folder.path
        target = self._node_cache() / hashlib.sha256(folder.path.encode()).hexdigest()[:16]
        target.parent.mkdir(mode=0o700, exist_ok=True)
        with FileLock(f"{target}.lock"):
            if not target.exists():
                folder.copy_to(Location.parse(f"{target}.partial"))
                Path(f"{target}.partial").rename(target)
        return str(target)

    def clear_node_cache(self) -> None:
        shutil.rmtree(self._node_cache(), ignore_errors=True)

    def _node_cache(self) -> Path:
        node = ray.get_runtime_context().get_node_id()[:8] if ray.is_initialized() else "local"
        return Path(tempfile.gettempdir()) / f"cnl-ray-{self.token}-{node}"
