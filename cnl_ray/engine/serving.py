"""Chunks through a model on every core or GPU whose node sees it, in order."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import ray

from cnl_ray.config import ResourceSettings
from cnl_ray.core.errors import InputError
from cnl_ray.engine import capacity, cluster, gpus
from cnl_ray.engine.processes import worker_runtime
from cnl_ray.engine.resources import Node, Workers, room, threads_for
from cnl_ray.engine.spread import as_tasks
from cnl_ray.files import Json, Location

log = logging.getLogger(__name__)

Chunk = TypeVar("Chunk")

_PROCESS_BYTES = 1e9


def through_model(
    run: Callable[[Chunk], Chunk], chunks: Iterable[Chunk], folders: Sequence[Location], may_grow: bool
) -> Iterator[Chunk]:
    asked = ResourceSettings()
    with capacity.requested(asked, may_grow):
        gpus.check(asked)
        seeing = set(cluster.on_every_node(_id_if_seen, folders).values())
        usable = [node for node in ray.nodes() if node["NodeID"] in seeing and node["Resources"].get("CPU")]
        if not (usable := [node for node in usable if node["Resources"].get("GPU")] or usable):
            raise InputError(f"{folders[0]}: no node with a CPU sees it. Copy it to shared storage, such as S3.")
        nodes = [Node.of(node["Resources"]) for node in usable]
        needed = _PROCESS_BYTES + sum(entry.size or 0 for folder in folders for entry in folder.entries())
        share = int(bool(nodes[0].gpus))  # a whole one, since a task's process stays on the GPU that it met first
        cpus = 1 if share else threads_for(nodes, needed)
        workers = Workers(max(1, room(nodes, cpus, share)), cpus, share)
        log.info(f"Labelling on {workers}.")
        wait = partial(capacity.require_nodes, workers, asked)
        only = {"ray.io/node-id": f"in({','.join(node['NodeID'] for node in usable)})"}
        options: Json = {"label_selector": only} if len(usable) < len(cluster.nodes()) else {}
        options |= {"num_cpus": cpus, "num_gpus": share, "runtime_env": worker_runtime(workers)}
        yield from as_tasks(run, chunks, 2 * workers.number, wait, **options)


def _id_if_seen(folders: Sequence[Location]) -> str | None:
    return ray.get_runtime_context().get_node_id() if all(folder.exists() for folder in folders) else None
