"""DeepSpeed, FAISS and Ray, each tried as the job uses it. None is imported before its turn."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from cnl_ray.core.errors import JobError
from cnl_ray.doctor.works import MakeLearner

_VECTORS, _WIDTH = 2000, 64


@contextmanager
def deepspeed_learner(device: torch.device, folder: Path) -> Iterator[MakeLearner]:
    """As the only worker of its group."""
    loopback = "lo0" if os.uname().sysname == "Darwin" else "lo"
    alone = {"DS_ACCELERATOR": device.type, "LOCAL_RANK": str(device.index or 0), "RANK": "0", "WORLD_SIZE": "1"}
    with patch.dict(os.environ, alone | {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}):
        from cnl_ray.models.training.deepspeed_learner import DeepSpeedLearner

        backend = "nccl" if device.type == "cuda" else "gloo"
        torch.distributed.init_process_group(backend, (folder / "group").as_uri(), world_size=1, rank=0)
        try:
            yield DeepSpeedLearner
        finally:
            torch.distributed.destroy_process_group()


def try_faiss(device: torch.device, folder: Path) -> str:
    import faiss

    from cnl_ray.models.retrieval.index import build_index, load_index, save_index

    numbers, vectors = np.arange(_VECTORS), np.random.default_rng(0).standard_normal((_VECTORS, _WIDTH), np.float32)
    for approximate_from in (_VECTORS + 1, _VECTORS):
        path = str(folder / f"index-{approximate_from}")
        save_index(build_index(lambda: [(numbers, vectors)], _VECTORS, approximate_from), path)
        found = load_index(path, device.type == "cuda", least_for_gpu=0).search(vectors, 1)[1][:, 0]
        if (recall := np.mean(found == numbers)) < 0.95:
            raise JobError(f"only {recall:.0%} of the vectors find themselves")
    return f"both kinds of index, on the {'GPU' if device.type == 'cuda' and faiss.get_num_gpus() else 'CPU'}"


def try_ray() -> str:
    from cnl_ray.config import ResourceSettings
    from cnl_ray.engine import cluster, gpus
    from cnl_ray.engine.connection import connected

    with connected():
        nodes = cluster.nodes()
        if not cluster.on_every_node(lambda: True):
            raise JobError("no node ran a task")
        gpus.check(ResourceSettings())
    return f"nodes: {len(nodes)}, CPUs: {sum(n.cpus for n in nodes):g}, GPUs: {sum(n.gpus for n in nodes):g}"
