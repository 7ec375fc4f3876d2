"""Training workers on one node meet through a file.

Torch's TCP store would listen on every interface, and ask DNS for the name of the loopback address.
"""

import uuid
from pathlib import Path
from typing import Any

import ray
import torch.distributed
from ray.train.torch.config import TorchConfig


class QuietTorchConfig(TorchConfig):
    @property
    def backend_cls(self) -> type:
        return _Backend


class _Backend(TorchConfig().backend_cls):  # type: ignore[misc]
    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        if len(set(worker_group.execute(_node))) == 1:
            worker_group.execute(_meet_in_file, name=f"cnl-ray-{uuid.uuid4().hex}")
        super().on_start(worker_group, backend_config)


def _node() -> str:
    return str(ray.get_runtime_context().get_node_id())


def _meet_in_file(name: str) -> None:
    """Ray passes torch only `env://` or `tcp://`, so its one call is redirected."""
    join, address = torch.distributed.init_process_group, Path(ray.get_runtime_context().get_temp_dir(), name).as_uri()

    def join_through_file(**options: Any) -> None:
        torch.distributed.init_process_group = join
        options["init_method"] = address
        join(**options)

    torch.distributed.init_process_group = join_through_file  # type: ignore[assignment]
