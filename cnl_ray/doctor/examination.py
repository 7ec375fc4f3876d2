"""Runs every work on every device, and holds it against the CPU in float32."""

import gc
import itertools
import platform
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import cache, partial
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path
from typing import TypedDict

import numpy as np
import torch

from cnl_ray.config import resolve
from cnl_ray.core.errors import JobError
from cnl_ray.doctor import libraries
from cnl_ray.doctor.stand_ins import StandIns
from cnl_ray.doctor.works import WORKS, Numbers, Ready, train_tagger
from cnl_ray.models.loading import CPU, fastest_dtype, in_float32, prepared

MOST_ERROR = 0.25  # rounding to bf16 or int8 stays below it, and unrelated numbers give 1.4
_SENTENCES = {"cpu": 16, "cuda": 512}
_PACKAGES = ("cnl-ray", "torch", "transformers", "sentence-transformers", "deepspeed", "faiss-cpu", "faiss-gpu", "ray")


class Findings(TypedDict, total=False):
    detail: str
    difference: float
    sentences_per_second: float
    peak_mb: int | None


class Check(Findings):
    name: str
    device: str
    status: str


def devices() -> list[torch.device]:
    return [CPU, *(torch.device("cuda", index) for index in range(torch.cuda.device_count()))]


def describe() -> dict[str, dict[str, str]]:
    versions, found = {"python": platform.python_version()}, {}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    for device in devices():
        try:
            name = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} threads"
            found[str(device)] = f"{name}, {str(fastest_dtype(device)).removeprefix('torch.')}"
        except RuntimeError as error:
            found[str(device)] = _cause(error)
    return {"versions": versions, "devices": found}


def checks(preset: str | None) -> Iterator[Check]:
    """With a preset, on models of its true sizes; else on small ones of the kinds that the job would choose."""
    settings = resolve({"preset": preset or ("gpu" if devices()[1:] else "cpu")})
    with tempfile.TemporaryDirectory(prefix="cnl-ray-doctor-") as name:
        folder, best = Path(name), prepared(devices()[:2][-1])
        models = StandIns(settings, folder, true_size=bool(preset))
        reference = cache(partial(probed, models))

        def tried(work: str, device: torch.device) -> Findings:
            return _measured(WORKS[work], models, device, reference(work))

        def on_deepspeed() -> Findings:
            with libraries.deepspeed_learner(best, folder) as make:
                return _measured(partial(train_tagger, make=make), models, best, reference("train tagger"))

        for work, device in itertools.product(WORKS, devices()):
            yield _outcome(work, device, partial(tried, work, device))
        tries: dict[str, Callable[[], Findings]] = {
            "deepspeed": on_deepspeed,
            "faiss": lambda: {"detail": libraries.try_faiss(best, folder)},
            "ray": lambda: {"detail": libraries.try_ray()},
        }
        for library, attempt in tries.items():
            missing = Check(name=library, device=str(best), status="not installed")
            yield _outcome(library, best, attempt) if find_spec(library) else missing


def probed(models: StandIns, work: str) -> Numbers:
    with in_float32():
        return WORKS[work](models, CPU).probe()


def difference(found: Numbers, reference: Numbers) -> float:
    """The largest distance of an array from its reference, as a share of how much the reference varies."""
    pairs = [(np.asarray(a, float), np.asarray(b, float)) for a, b in zip(found, reference, strict=True)]
    return float(np.max([np.std(a - b) / np.std(b) for a, b in pairs]))


def _outcome(name: str, device: torch.device, attempt: Callable[[], Findings]) -> Check:
    try:
        return Check(name=name, device=str(device), status="ok", **attempt())
    except Exception as error:  # whatever fails is the finding, and the other checks go on
        return Check(name=name, device=str(device), status="failed", detail=_cause(error))


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"


def _measured(
    work: Callable[[StandIns, torch.device], Ready], models: StandIns, device: torch.device, reference: Numbers
) -> Findings:
    sentences = list(itertools.islice(itertools.cycle(models.sentences), _SENTENCES[device.type]))
    with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
        _reset_peak(device)
        ready = work(models, prepared(device))
        if not (error := difference(ready.probe(), reference)) <= MOST_ERROR:
            raise JobError(
                f"its numbers differ from the CPU's in float32 by {error:.2f}; at most {MOST_ERROR} is right"
            )
        if device.type == "cuda":
            ready.run(sentences[:16])  # kernels load on first use
        started = time.perf_counter()
        ready.run(sentences)  # every work ends by fetching its result, so no kernel is still running
        rate = len(sentences) / (time.perf_counter() - started)
        return {"difference": error, "sentences_per_second": rate, "peak_mb": _peak_megabytes(device)}


def _reset_peak(device: torch.device) -> None:
    gc.collect()
    if device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(device)
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def _peak_megabytes(device: torch.device) -> int | None:
    """On a CPU the whole process's, which only Linux tells."""
    if device.type == "cuda":
        return int(torch.cuda.max_memory_allocated(device) / 1e6)
    with suppress(OSError, IndexError):
        return int(int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6)
    return None
