"""What Ray costs: at steady state (`ray`), and before the first shard (`startup`).

The job's `Worker` takes copies of one gold shard through keywords and embedding. These are the job's shortest
pieces, so a delay between pieces weighs most on them. Ours is the job's stream, with both in one pool. The peer
is as many plain processes with as many threads, each in a loop, while no Ray runs.

Workers load, warm up and wait for each other. A worker's rate then runs from the end of its first piece to the end
of its last, so every gap between pieces counts, and a side's rate is the sum over its workers.
"""

import os
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from unittest.mock import patch

import pyarrow as pa
import torch

from cnl_ray.engine import cluster
from cnl_ray.engine.connection import connected
from cnl_ray.engine.resources import Planner, Workers
from cnl_ray.engine.step import Step
from cnl_ray.engine.stream import stream
from cnl_ray.engine.worker import Receipt, Worker
from cnl_ray.engine.workspace import Workspace
from cnl_ray.run import shards
from cnl_ray.run.shards import Row
from peers.bench import Bench, Job, cores, say
from peers.contest import Process, Record, Work, peak_memory, result, turns

TARGET = 0.9
_CHAIN = ("keywords", "embed")
_PIECES_A_WORKER = 10
_WAIT_SECONDS = 300

Stamp = dict[str, Any]  # a finished piece, and its worker


class TimedWorker(Worker):
    def __init__(self, workers: int, steps: Sequence[Step], space: Workspace) -> None:
        super().__init__(steps, space)
        first = shards.read_table(space.root / "gold" / shards.shard_name("train", 0))
        warm_up: Receipt = {"piece": f"train-warm-{os.getpid()}.parquet", "done": {}}
        super().__call__(first, warm_up)
        self.ready = time.time() - sum(seconds for _, seconds in warm_up["done"].values())
        Path(space.root.path, f"{os.getpid()}.ready").touch()
        deadline = time.monotonic() + _WAIT_SECONDS
        while len(list(Path(space.root.path).glob("*.ready"))) < workers:
            if time.monotonic() > deadline:
                raise TimeoutError(f"fewer than {workers} workers started")
            time.sleep(0.05)

    def __call__(self, table: pa.Table, receipt: Receipt) -> pa.Table:
        table = super().__call__(table, receipt)
        receipt |= {"pid": os.getpid(), "threads": torch.get_num_threads(), "cores": cores(), "loaded": self.ready}
        receipt |= {"memory": peak_memory(), "end": time.time()}
        return table

    def each(self, pieces: list[str]) -> list[Stamp]:
        receipts: list[Receipt] = [{"piece": piece, "done": {}} for piece in pieces]
        for receipt in receipts:
            self(shards.read_table(self.space.root / receipt["piece"]), receipt)
        return receipts


class Round(NamedTuple):
    shards_per_second: float
    startup_seconds: float
    memory: dict[str, int]  # summed over the workers; Ray's own processes are not in it
    layout: dict[str, int]

    @classmethod
    def of(cls, stamps: list[Stamp], started: float) -> "Round":
        by_worker = defaultdict(list)
        for stamp in sorted(stamps, key=lambda stamp: stamp["end"]):
            by_worker[stamp["pid"]].append(stamp)
        steady = [own for own in by_worker.values() if len(own) > 1]
        last = [own[-1] for own in by_worker.values()]
        return cls(
            sum((len(own) - 1) / (own[-1]["end"] - own[0]["end"]) for own in steady),
            max(stamp["loaded"] for stamp in last) - started,
            {name: sum(stamp["memory"][name] for stamp in last) for name in last[0]["memory"]},
            {"workers": len(steady)} | {name: max(stamp[name] for stamp in last) for name in ("threads", "cores")},
        )


def _lay_out(bench: Bench, name: str, rows: list[Row], workers: Workers) -> tuple[Job, list[str]]:
    job, count = bench.scratch_job(name), workers.number * bench.size(_PIECES_A_WORKER, least=3)
    pieces = [f"gold/{shards.shard_name('train', index)}" for index in range(count)]
    for piece in pieces:
        shards.write_rows(rows, shards.GOLD, job.root / piece)
    return job, pieces


def _on_ray(bench: Bench, name: str, rows: list[Row]) -> tuple[Round, Workers]:
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    # Always a local Ray, since the peer has this machine's cores. Its workers import this module.
    with patch.dict(os.environ, PYTHONPATH=path):
        os.environ.pop("RAY_ADDRESS", None)
        with connected():
            settings, steps = bench.job.settings, list(map(bench.job.step, _CHAIN))
            workers = Planner(settings.resources, settings.training, {}).pools(cluster.nodes(), steps[:1])[0].workers
            job, pieces = _lay_out(bench, name, rows, workers)
            planner = Planner(settings.resources.model_copy(update={"actors": workers.number}), settings.training, {})
            started = time.time()
            stamps = stream(steps, pieces, job.space, planner, partial(TimedWorker, workers.number))
    return Round.of(stamps, started), workers


def _in_plain_processes(bench: Bench, name: str, rows: list[Row], workers: Workers) -> Round:
    job, pieces = _lay_out(bench, name, rows, workers)
    gpus = [""]
    if workers.gpus:
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(torch.cuda.device_count())))).split(",")
    started, make = time.time(), partial(TimedWorker, workers.number, list(map(job.step, _CHAIN)), job.space)
    with ExitStack() as stack:
        processes = [
            stack.enter_context(Process(make, int(workers.cpus), CUDA_VISIBLE_DEVICES=gpus[index % len(gpus)]))
            for index in range(workers.number)
        ]
        loops = [process.call("each", pieces[index :: workers.number]) for index, process in enumerate(processes)]
        return Round.of([stamp for loop in loops for stamp in loop.result()], started)


def _startup(bench: Bench, rounds: dict[str, list[Round]], held: bool) -> dict[str, Any]:
    """Ours is the job's time before its first step plus one pool's start; the ratio is the peer's time over ours."""
    report = (bench.job.root / "report.json").read_json()["run"]
    pool, plain = (median(each.startup_seconds for each in rounds[side]) for side in ("ours", "peer"))
    ours = report["startup_seconds"] + pool
    return {
        "ours": ours,
        "peer": plain,
        "ratio": plain / ours,
        "held_equal": held,
        "target": None,
        "unit": "s",
        "before_first_step_seconds": report["startup_seconds"],
        "pool_seconds": pool,
        "job_seconds": report["seconds"],
        "job_steps_reused": sum(step["reused"] for step in report["steps"]),
    }


def measure(bench: Bench) -> dict[str, dict[str, Any]]:
    rows = bench.shards("gold", 1)[0]
    rounds: dict[str, list[Round]] = {"ours": [], "peer": []}
    for index, side in enumerate(turns(bench, list(rounds))):  # ours goes first, and settles the workers
        if side == "ours":
            done, workers = _on_ray(bench, f"round-{index}", rows)
        else:
            done = _in_plain_processes(bench, f"round-{index}", rows, workers)
        rounds[side].append(done)
        say(f"ray, {side}: {done.shards_per_second:.2f} shards/s, after {done.startup_seconds:.1f} s to start")
    shard = Work.of([row["tokens"] for row in rows], None)
    ours, peer = (
        Record([shard._replace(seconds=1 / each.shards_per_second) for each in own], own[-1].memory)
        for own in rounds.values()
    )
    held = all(each.layout == rounds["peer"][0].layout for own in rounds.values() for each in own)
    layouts = {side: min((each.layout for each in own), key=lambda x: x["workers"]) for side, own in rounds.items()}
    return {
        "ray": result(ours, peer, TARGET, held, layout=layouts, shard_rows=len(rows), stages=" + ".join(_CHAIN)),
        "startup": _startup(bench, rounds, held),
    }
