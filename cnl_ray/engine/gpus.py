"""Whether the cluster's GPUs work. Ray counts them, and so does torch, even where no operation can run."""

import logging

from cnl_ray.config import ResourceSettings
from cnl_ray.core.errors import InputError
from cnl_ray.engine import cluster

log = logging.getLogger(__name__)

_NO_CUDA = "its torch is built without CUDA"


def check(settings: ResourceSettings, only_planning: bool = False) -> None:
    """Runs one operation on every node with a GPU. A plan can be shown for nodes that are not set up yet."""
    if settings.gpus == 0:
        return
    for address, fault in cluster.on_every_node(fault_computing, having="GPU").items():
        message = f"node {address} cannot use its GPU: {fault}. Repair it, or pass --set resources.gpus=0."
        if fault == _NO_CUDA and only_planning:
            log.warning(message)
        elif fault:
            raise InputError(message)


def fault_computing() -> str | None:
    import torch

    if not torch.backends.cuda.is_built():
        return _NO_CUDA
    try:
        ones = torch.ones(2, 2, device="cuda")
        (ones @ ones).cpu()
    except RuntimeError as error:
        return str(error).strip().partition("\n")[0].rstrip(".")
    return None
