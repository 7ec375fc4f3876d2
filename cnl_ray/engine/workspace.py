"""What every worker is told about the job, and how it gets the job's files onto its node."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from cnl_ray.config import Role, TrainingSettings
from cnl_ray.files import Location


@dataclass(frozen=True)
class Workspace:
    root: Location
    training: TrainingSettings
    models: Mapping[Role, str | Location] = field(default_factory=dict)  # a hub name, or a folder
    memories: Mapping[str, Location] = field(default_factory=dict)  # by step
    token: str = field(default_factory=lambda: os.urandom(6).hex())

    def scratch(self, step: str) -> Location:
        """For a training's checkpoints."""
        return self.root / "work" / f"{step}-training"

    def pretrained(self, role: Role) -> str:
        """A name that `from_pretrained` loads on this node."""
        model = self.models[role]
        return model if isinstance(model, str) else self.fetch(model)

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
        import ray  # a step can be read and run without it

        node = ray.get_runtime_context().get_node_id()[:8] if ray.is_initialized() else "local"
        return Path(tempfile.gettempdir()) / f"cnl-ray-{self.token}-{node}"
