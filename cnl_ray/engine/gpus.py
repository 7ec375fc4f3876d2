"""Whether the cluster's GPUs work. Ray counts them, and so does torch, even where no operation can run."""

import logging

from cnl_ray.config import ResourceSettings
from cnl_ray.core.errors import InputError
from cnl_ray.engine import cluster

log = logging.getLogger(__name__)

_NO_CUDA = "its torch is built without CUDA"


def check(settings: ResourceSettings, only_planning: bool = False) -> None:
    """Runs a few operations on every node with a GPU. A plan can be shown for nodes that are not set up yet."""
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
        return fault_on("cuda")
    except RuntimeError as error:
        return str(error).strip().partition("\n")[0].rstrip(".")


def fault_on(name: str) -> str | None:
    """Of a product, attention and their gradients. Each type has kernels of its own, so the job's is tried too."""
    import torch

    from cnl_ray.models.loading import fastest_dtype, prepared

    ones = torch.ones(1, 1, 64, 64, device=name)
    for dtype in (torch.float32, fastest_dtype(prepared(ones.device))):
        given = ones.to(dtype, copy=True).requires_grad_()
        mixed = torch.nn.functional.scaled_dot_product_attention(given, given, given @ given)
        mixed.sum().backward()
        if given.grad is None or not (given.grad.isfinite().all() and ((mixed - 64).abs() < 1).all()):
            return f"it gives wrong numbers in {str(dtype).removeprefix('torch.')}"
    return None
