"""Questions to the running cluster: what it has, and whether its nodes see a folder."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from cnl_ray.core.errors import InputError
from cnl_ray.engine.resources import Node
from cnl_ray.files import Location

Result = TypeVar("Result")
_NODE_ANSWER_SECONDS = 120
_REMEDY = "Give --out a URI such as s3://bucket/run, or an absolute path on a disk that every node mounts."


def nodes() -> list[Node]:
    return [Node.of(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def on_every_node(
    function: Callable[..., Result], *arguments: object, timeout: float = _NODE_ANSWER_SECONDS, having: str = ""
) -> dict[str, Result]:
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
        with probe.writing() as file:  # by a move, as shards are
            file.write(b"probe")
    except NotImplementedError:
        remedy = "On Azure, use an account with a hierarchical namespace (Data Lake Storage Gen2)."
        raise InputError(f"--out {out}: this storage cannot rename a file, which the job needs. {remedy}") from None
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
