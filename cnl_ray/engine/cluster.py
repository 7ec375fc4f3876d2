"""Questions to the running cluster: what it has, whether there is room, and whether its nodes see a folder."""

import logging
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ray
from ray.autoscaler.sdk import request_resources
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from cnl_ray.config import ResourceSettings
from cnl_ray.core.errors import InputError, JobError
from cnl_ray.engine.resources import Node, Workers
from cnl_ray.files import Location

log = logging.getLogger(__name__)

_QUIET_SECONDS = 5
_WAIT_SECONDS = 30
_AUTOSCALING_WAIT_SECONDS = 1200
_NODE_ANSWER_SECONDS = 120
_REMEDY = "Give --out a URI such as s3://bucket/run, or an absolute path on a disk that every node mounts."


def nodes() -> list[Node]:
    found = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [Node(node.get("CPU", 0), node.get("GPU", 0), node.get("memory", 0)) for node in found]


def wait_seconds(settings: ResourceSettings) -> int:
    return settings.wait_seconds or (_AUTOSCALING_WAIT_SECONDS if settings.gpus else _WAIT_SECONDS)


@contextmanager
def gpus_requested(settings: ResourceSettings, may_grow: bool) -> Iterator[None]:
    """Asks the autoscaler for `resources.gpus` and holds them for the job."""
    wanted = settings.gpus or 0
    if not wanted or (not may_grow and _gpus() >= wanted):
        yield
        return
    if not may_grow:
        raise InputError(f"resources.gpus = {wanted}, but this machine has {_gpus():g}.")
    request_resources(bundles=[{"GPU": 1}] * wanted)
    try:
        deadline = time.monotonic() + wait_seconds(settings)
        if _gpus() < wanted:
            log.info(f"Waiting up to {wait_seconds(settings)} s for {wanted} GPUs; the cluster has {_gpus():g}.")
        while _gpus() < wanted and time.monotonic() < deadline:
            time.sleep(1)
        if not _gpus():
            raise InputError(f"resources.gpus = {wanted}, but no GPU joined in {wait_seconds(settings)} s.")
        if _gpus() < wanted:
            log.warning(f"only {_gpus():g} of {wanted} GPUs joined; the job goes on with those.")
        yield
    finally:
        request_resources(bundles=[])


def has_room(pools: Sequence[Workers], seconds: float) -> bool:
    group = placement_group([workers.bundle for workers in pools for _ in range(workers.number)])
    try:
        return bool(group.wait(seconds))
    finally:
        remove_placement_group(group)


def require_room(workers: Workers, settings: ResourceSettings) -> None:
    """Ray waits for ever, and silently, for resources that are gone or that another job holds."""
    first = min(_QUIET_SECONDS, wait_seconds(settings))
    if has_room([workers], first):
        return
    log.info(f"Waiting up to {wait_seconds(settings)} s for {workers}.")
    if not has_room([workers], wait_seconds(settings) - first):
        raise JobError(
            f"{workers} did not come free in {wait_seconds(settings)} s. Nodes may be gone, or another job may hold "
            "them. Finished work is kept: run the same command later, or raise resources.wait_seconds."
        )


def on_every_node(
    function: Callable[..., Any], *arguments: Any, timeout: float = _NODE_ANSWER_SECONDS, having: str = ""
) -> dict[str, Any]:
    """The function's result by node address. A node that dies meanwhile, or stays silent, is left out."""
    task = ray.remote(num_cpus=0, max_retries=0, max_calls=int(bool(having)))(function)  # its process lets go of a GPU
    calls = {
        task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)).remote(
            *arguments
        ): node["NodeManagerAddress"]
        for node in ray.nodes()
        if node["Alive"] and (not having or node["Resources"].get(having))
    }
    results = {}
    for call in ray.wait(list(calls), num_returns=len(calls), timeout=timeout)[0]:
        with suppress(ray.exceptions.RayError):
            results[calls[call]] = ray.get(call)
    return results


def is_temporary(path: str) -> bool:
    """Whether the path lies in Ray's own folder, which is where `--working-dir` puts a job."""
    return Path(path).resolve().is_relative_to(Path(ray.get_runtime_context().get_temp_dir()).resolve())


def check_storage(out: Location) -> None:
    """Writes a file beside the output and has every node read it, then takes it away again."""
    if out.is_local and is_temporary(out.path):
        raise InputError(f"--out {out} lies in Ray's temporary folder, where it would be lost. {_REMEDY}")
    folder = out
    while out.is_local and not folder.exists():
        folder = folder.parent
    probe = folder / f".cnl-ray-probe-{uuid.uuid4().hex}"
    try:
        probe.write_bytes(b"probe")
    except OSError as error:
        raise InputError(f"--out {out}: cannot write there: {error}") from None
    try:
        faults = on_every_node(_fault_reading, probe) if len(nodes()) > 1 else {}
    finally:
        probe.delete()
    for address, fault in faults.items():
        if fault:
            raise InputError(f"--out {out} is not seen by node {address} ({fault}). {_REMEDY}")


def _fault_reading(probe: Location) -> str | None:
    try:
        probe.read_bytes()
    except OSError as error:
        return "a file written there is missing" if isinstance(error, FileNotFoundError) else str(error)
    return None


def _gpus() -> float:
    return sum(node.gpus for node in nodes())
