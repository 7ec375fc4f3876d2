"""How many workers each step gets, and with what. Steps run one at a time, so each may use the whole cluster."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cnl_ray.config import ResourceSettings, Settings
from cnl_ray.core.errors import InputError

_PROCESS_BYTES = 900e6  # Python, torch and a batch
_INFERENCE_BYTES = 5  # a parameter
_TRAINING_BYTES = 18
_SMALLEST_GPU_BYTES = 16e9
_MOST_TRAINING_THREADS = 16
# The models that each pool holds, and the least share of a GPU that its actors take.
_POOLS = {
    "annotate": (("tagger", "retrieval"), 0.25),
    "generate": (("generator", "tagger", "voter", "scorer"), 0.5),
    "label": (("tagger", "voter", "writer", "scorer"), 0.5),
    "train voters": (("voter",), 0.5),
    "evaluate": (("evaluation",), 0.5),
}


class Node(NamedTuple):
    cpus: float
    gpus: float
    memory: float


class Workers(NamedTuple):
    number: int
    cpus: float  # each
    gpus: float

    @property
    def bundle(self) -> dict[str, float]:
        return {name: amount for name, amount in (("CPU", self.cpus), ("GPU", self.gpus)) if amount}

    def __str__(self) -> str:
        return f"{self.number} × {self.cpus:g} CPU" + (f" + {self.gpus:g} GPU" if self.gpus else "")


def plan(nodes: Sequence[Node], settings: Settings, parameters: Mapping[str, int]) -> dict[str, Workers]:
    """Workers for the two trainings and each pool. `parameters` has each model's size, by role."""
    nodes = [node for node in nodes if node.cpus >= 1]
    if not nodes:
        raise InputError("the cluster has no node with a CPU. If it scales up on demand, set resources.gpus.")
    if settings.resources.gpus != 0 and any(node.gpus for node in nodes):
        nodes = _with_gpus(nodes, settings.resources.gpus or math.inf)
    else:
        nodes = [node._replace(gpus=0) for node in nodes]
        if settings.resources.gpus_per_actor:
            raise InputError("resources.gpus_per_actor is set, but the cluster has no GPU.")
        if settings.training.precision == "fp16":
            raise InputError("training.precision = fp16 needs a GPU. Use bf16 or fp32.")
    trainings = {
        f"train {role}": _trainers(nodes, settings, getattr(settings, role).batch_size)
        for role in ("tagger", "generator")
    }
    pools = {}
    for name, (roles, least_share) in _POOLS.items():
        size = sum(parameters.get(role, 0) for role in roles)
        needed = _PROCESS_BYTES + size * (_TRAINING_BYTES if name in ("evaluate", "train voters") else _INFERENCE_BYTES)
        pools[name] = _actors(nodes, settings, needed, least_share)
    return trainings | pools


def zero_stage(settings: Settings, workers: Workers) -> int:
    """One CPU worker has nothing to partition, and ZeRO would only copy its gradients."""
    if settings.training.zero_stage != "auto":
        return settings.training.zero_stage
    return 2 if workers.gpus or workers.number > 1 else 0


def largest_pool(workers: Workers, asked: ResourceSettings) -> float:
    """How far a pool may grow past its plan when nodes come."""
    if asked.actors:
        return workers.number
    return asked.gpus * int(1 / workers.gpus) if asked.gpus and workers.gpus else math.inf


def _with_gpus(nodes: Sequence[Node], most: float) -> list[Node]:
    """The nodes that have GPUs, with no more than `most` of those in all."""
    taken = []
    for node in sorted(nodes, key=lambda node: -node.gpus):
        if gpus := min(node.gpus, most):
            taken.append(node._replace(gpus=gpus))
            most -= gpus
    return taken


def _trainers(nodes: Sequence[Node], settings: Settings, batch_size: int) -> Workers:
    wanted = settings.resources.train_workers
    if nodes[0].gpus:
        room = _room(nodes, 1, 1)
        workers = Workers(wanted or min(room, max(1, batch_size // 2)), 1, 1)
    else:
        # On CPUs, threads beat workers: workers would exchange every gradient at every step.
        room, number = _room(nodes, 1, 0), wanted or 1
        cpus = max((n for n in range(1, _MOST_TRAINING_THREADS + 1) if _room(nodes, n, 0) >= number), default=1)
        workers = Workers(number, cpus, 0)
    if workers.number > room:
        raise InputError(f"resources.train_workers = {wanted} needs {workers}, and the cluster has room for {room}.")
    return workers


def _actors(nodes: Sequence[Node], settings: Settings, needed_bytes: float, least_share: float) -> Workers:
    asked = settings.resources
    gpus = 0.0
    if nodes[0].gpus:
        share = next((s for s in (0.25, 0.5) if s >= least_share and needed_bytes <= s * _SMALLEST_GPU_BYTES), 1.0)
        gpus = asked.gpus_per_actor or share
    # Fewer actors with more threads each, where memory would not hold one a core.
    for_memory = max(math.ceil(node.cpus / max(1, node.memory // needed_bytes)) for node in nodes)
    cpus = asked.cpus_per_actor or min(for_memory, int(max(node.cpus for node in nodes)))
    room = _room(nodes, cpus, gpus)
    workers = Workers(asked.actors or max(room, 1), cpus, gpus)
    if workers.number > room:
        raise InputError(
            f"the resources settings ask for {workers}, and the cluster has room for {room}. "
            "Lower resources.actors or resources.cpus_per_actor."
        )
    return workers


def _room(nodes: Sequence[Node], cpus: float, gpus: float) -> int:
    """How many such workers fit; none can span two nodes, or two GPUs."""
    return sum(int(min(node.cpus // cpus, node.gpus * int(1 / gpus) if gpus else math.inf)) for node in nodes)
