"""Joining the cluster that a job was submitted to, or starting a Ray that keeps to this machine."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import ray
from ray._private import ray_constants, worker

from cnl_ray.core.errors import JobError

_ray_print = worker.print_to_stdstream
_OBJECT_STORE_BYTES = max(200, 25 * (os.cpu_count() or 1)) * 10**6  # it holds only a few shards for each actor


@contextmanager
def connected() -> Iterator[bool]:
    """Uses the caller's own Ray if there is one, else the one that RAY_ADDRESS names, else a new local one.

    Yields whether the cluster might grow, which a local one cannot.
    """
    if ray.is_initialized():
        yield True
        return
    try:
        if address := os.environ.get("RAY_ADDRESS"):
            try:
                _start()
            except ConnectionError as error:
                raise JobError(f"no Ray cluster answers at RAY_ADDRESS={address}: {error}") from None
            yield True
            return
        with tempfile.TemporaryDirectory(prefix="cnl-ray-home-") as home, _environment(_local_switches()):
            # Ray asks the cloud metadata services who hosts it, unless its home holds this file.
            Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
            ray_constants.ENABLE_RAY_CLUSTER = False  # the switch below is read once, when Ray is imported
            workers = {"env_vars": {"HOME": str(Path.home())}}
            with _environment({"HOME": home, "PYTHONUSERBASE": site.getuserbase()}):
                _start(
                    address="local",
                    include_dashboard=False,
                    num_gpus=_usable_gpus(),
                    object_store_memory=_OBJECT_STORE_BYTES,
                    runtime_env=workers,
                )
            try:
                yield False
            finally:
                ray.shutdown()
    finally:
        ray.shutdown()


def _start(**options: Any) -> None:
    """Ray's core prints a false alarm for every Ray Data pool. Only this process is hushed: the others keep logs."""
    connect, level = worker.connect, {"RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")}
    worker.connect, worker.print_to_stdstream = _environment(level)(connect), _print_to_standard_error
    try:
        with _standard_error_muted():
            ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)
    finally:
        worker.connect = connect


def _print_to_standard_error(data: dict[str, Any], *arguments: Any, **options: Any) -> None:
    """Ray tells of a dead worker on standard output, which is for results."""
    _ray_print(data | {"is_err": True}, *arguments, **options)


@contextmanager
def _standard_error_muted() -> Iterator[None]:
    """Ray's core announces its log level there. A failure to start still raises."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _local_switches() -> dict[str, str]:
    switches = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # the node's address is 127.0.0.1, with no route look-up
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    if os.environ.keys().isdisjoint({"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}):
        switches["RAY_AUTH_TOKEN"] = _token()
    return switches


@cache
def _token() -> str:
    """Ray keeps the first token that a process loads, so every local Ray of this process has the same."""
    users = Path.home() / ".ray" / "auth_token"
    return users.read_text().strip() if users.exists() else secrets.token_hex(32)


def _usable_gpus() -> int:
    import torch  # Ray would also count GPUs that this build of torch cannot use

    return torch.cuda.device_count()


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
