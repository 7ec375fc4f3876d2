"""Times sides against each other. Each lives in a process of its own, and they take turns."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from statistics import median
from typing import Any, NamedTuple
from unittest.mock import patch

import torch

from cnl_ray.engine.processes import WORKER_ENVIRONMENT
from peers.bench import Bench, say
from peers.memory import peak_megabytes


class Work(NamedTuple):
    sentences: int
    tokens: int
    output: Any = None
    seconds: float | None = None  # left out, it is the time of the whole round

    @classmethod
    def of(cls, sentences: Sequence[Sequence[str]], output: Any) -> "Work":
        return cls(len(sentences), sum(map(len, sentences)), output)


class Side:
    """Loads and warms up when it is made."""

    def run(self) -> Work:
        """One round."""
        raise NotImplementedError


class Record(NamedTuple):
    rounds: list[Work]
    memory: dict[str, int]

    @property
    def output(self) -> Any:
        return self.rounds[-1].output

    def rates(self, unit: str) -> list[float]:
        return [getattr(work, unit) / work.seconds for work in self.rounds]


def peak_memory() -> dict[str, int]:
    """This process's, loading included. The figure for the GPU covers torch's tensors alone."""
    on_gpu = {"peak_gpu_mb": torch.cuda.max_memory_allocated() // 10**6} if torch.cuda.is_initialized() else {}
    return {"peak_mb": peak_megabytes()} | on_gpu


def clock() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


_resident: Any = None  # what a child process was started for


def _settle(make: Callable[[], Any], threads: int) -> None:
    global _resident
    torch.set_num_threads(threads)
    _resident = make()


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_resident, method)(*arguments)


def _timed_round() -> tuple[Work, dict[str, int]]:
    started = clock()
    work = _resident.run()
    return work._replace(seconds=work.seconds or clock() - started), peak_memory()


class Process(ProcessPoolExecutor):
    """An object in a fresh process, which has the environment of the job's workers."""

    def __init__(self, make: Callable[[], Any], threads: int, **environment: str) -> None:
        """Without an environment of its own, it is forked from one that has done the slow imports."""
        multiprocessing.set_forkserver_preload(["cnl_ray.models.checks", "transformers.modeling_utils"])
        super().__init__(1, multiprocessing.get_context("spawn" if environment else "forkserver"))
        with patch.dict(os.environ, WORKER_ENVIRONMENT, OMP_NUM_THREADS=str(threads), **environment):
            self.ready = self.submit(_settle, make, threads)

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        self.ready.result()
        return self.submit(_call, method, *arguments)


@contextmanager
def started(bench: Bench, sides: Mapping[str, Callable[[], Side]]) -> Iterator[dict[str, Process]]:
    with ExitStack() as stack:
        processes = {name: stack.enter_context(Process(make, bench.threads)) for name, make in sides.items()}
        for process in processes.values():
            process.ready.result()
        yield processes


def turns(bench: Bench, names: Sequence[str]) -> Iterator[str]:
    """Every other round runs backwards, so that a machine's drift favours no side."""
    for index in range(bench.rounds):
        yield from reversed(names) if index % 2 else names


def race(bench: Bench, processes: Mapping[str, Process]) -> dict[str, Record]:
    records = {name: Record([], {}) for name in processes}
    for name in turns(bench, list(processes)):
        work, memory = processes[name].submit(_timed_round).result()
        records[name].rounds.append(work)
        records[name].memory.update(memory)
        say(f"{bench.keys[0]}, {name}: {work.sentences} sentences in {work.seconds:.2f} s")
    return records


def contest(bench: Bench, ours: Callable[[], Side], peer: Callable[[], Side]) -> tuple[Record, Record]:
    with started(bench, {"ours": ours, "peer": peer}) as processes:
        records = race(bench, processes)
    return records["ours"], records["peer"]


def result(
    ours: Record, peer: Record, target: float | None, held_equal: bool, unit: str = "sentences", /, **figures: Any
) -> dict[str, Any]:
    rates = median(ours.rates(unit)), median(peer.rates(unit))
    head = {"ours": rates[0], "peer": rates[1], "ratio": rates[0] / rates[1] if rates[1] else None}
    speed = {
        name: {f"{each}_per_second": median(record.rates(each)) for each in ("sentences", "tokens")}
        | record.memory
        | {"rounds": record.rates(unit)}
        for name, record in (("ours", ours), ("peer", peer))
    }
    return head | {"held_equal": bool(held_equal), "target": target, "unit": f"{unit}/s", **figures, "sides": speed}
