"""Joining the cluster that a job was submitted to, or starting a Ray that keeps to this machine."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path

import ray

from cnl_ray.core.errors import JobError
from cnl_ray.engine import forking, ray_internals
from cnl_ray.engine.processes import environment, worker_environment
from cnl_ray.engine.resources import Workers

_LONGEST_CAUSE = 400  # characters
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
            _start(f"no Ray cluster answers at RAY_ADDRESS={address}", "Start it, or unset RAY_ADDRESS.")
            yield True
            return
        with tempfile.TemporaryDirectory(prefix="cnl-ray-home-") as home, environment(_local_switches()), _forks(home):
            # Ray asks the cloud metadata services who hosts it, unless its home holds this file.
            Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
            ray_internals.keep_to_this_machine()
            workers = {"env_vars": {"HOME": str(Path.home())}} | forking.runtime("plain")
            with environment({"HOME": home, "PYTHONUSERBASE": site.getuserbase()}):
                _start(
                    "Ray did not start on this machine",
                    "It needs a short, writable RAY_TMPDIR (by default /tmp), where it leaves its logs under ray/.",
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


def _forks(folder: str) -> AbstractContextManager[None]:
    if sys.platform != "linux" or _usable_gpus():  # neither macOS's libraries nor CUDA bear a fork
        return nullcontext()
    return forking.offered(folder, models=worker_environment(Workers(1, 1, 0)), plain={"OMP_NUM_THREADS": "1"})


def joins_a_cluster() -> bool:
    return bool(ray.is_initialized() or os.environ.get("RAY_ADDRESS"))


def _start(failure: str, remedy: str, **options: object) -> None:
    try:
        with ray_internals.quiet_driver(), _standard_error_muted():
            ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)
    except Exception as error:  # Ray raises many kinds here, and plain `Exception` too
        cause = " ".join(str(error).split())[:_LONGEST_CAUSE].rstrip(".")
        raise JobError(f"{failure}: {type(error).__name__}: {cause}. {remedy} Then run the same command.") from error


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
        "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # a process for each training, and nothing pre-empts this machine
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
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
