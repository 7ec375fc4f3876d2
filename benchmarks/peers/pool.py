"""What Ray costs: at steady state (`ray`), and before the first shard (`startup`).

The job's `ShardWorker` takes copies of one gold shard through keywords and embedding. These are the job's shortest
pieces, so a delay between pieces weighs most on them. Ours runs on the job's pool, sized by the job's plan. The peer
is as many plain processes with as many threads, each in a loop, while no Ray runs.

Workers load, warm up and wait for each other. A worker's rate then runs from the end of its first piece to the end
of its last, so every gap between pieces counts, and a side's rate is the sum over its workers.
"""

import os
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from unittest.mock import patch

import torch

from cnl_ray.pipeline import cluster
from cnl_ray.pipeline.connection import connected
from cnl_ray.pipeline.job import Job
from cnl_ray.pipeline.pools import map_on_pool
from cnl_ray.pipeline.resources import Workers, plan
from cnl_ray.pipeline.shard_worker import ShardWorker
from cnl_ray.pipeline.stages import STAGES
from cnl_ray.store import shards
from cnl_ray.store.shards import Row
from peers.bench import Bench, cores, say
from peers.contest import Process, Record, Work, peak_memory, result, turns

TARGET = 0.85
_CHAIN = ("keywords", "embed")
_PIECES_A_WORKER = 10
_WAIT_SECONDS = 300

Stamp = dict[str, Any]  # a finished piece, and its worker


class TimedWorker:
    def __init__(self, job: Job, workers: int) -> None:
        self.work = ShardWorker(job, {name: STAGES[name] for name in _CHAIN})
        name, gold = f"warm-{os.getpid()}.parquet", job.folder("gold")
        (gold / name).write_bytes((gold / shards.shard_name("train", 0)).read_bytes())
        busy = sum(seconds for _, seconds in self.work(name).values())
        self.loaded = time.time() - busy
        Path(job.root.path, f"{os.getpid()}.ready").touch()
        deadline = time.monotonic() + _WAIT_SECONDS
        while len(list(Path(job.root.path).glob("*.ready"))) < workers:
            if time.monotonic() > deadline:
                raise TimeoutError(f"fewer than {workers} workers started")
            time.sleep(0.05)

    def __call__(self, name: str) -> Stamp:
        self.work(name)
        worker = {"pid": os.getpid(), "threads": torch.get_num_threads(), "cores": cores(), "loaded": self.loaded}
        return worker | {"memory": peak_memory(), "end": time.time()}

    def each(self, names: list[str]) -> list[Stamp]:
        return list(map(self, names))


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
    pieces = [shards.shard_name("train", index) for index in range(count)]
    for piece in pieces:
        shards.write_rows(rows, shards.GOLD, job.folder("gold") / piece)
    return job, pieces


def _on_ray(bench: Bench, name: str, rows: list[Row]) -> tuple[Round, Workers]:
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    # Always a local Ray, since the peer has this machine's cores. Its workers import this module.
    with patch.dict(os.environ, PYTHONPATH=path):
        os.environ.pop("RAY_ADDRESS", None)
        with connected():
            workers = plan(cluster.nodes(), bench.job.settings, {})["annotate"]
            job, pieces = _lay_out(bench, name, rows, workers)
            started, make = time.time(), partial(TimedWorker, job, workers.number)
            stamps = list(map_on_pool("ray", make, pieces, workers, job.settings.resources))
    return Round.of(stamps, started), workers


def _in_plain_processes(bench: Bench, name: str, rows: list[Row], workers: Workers) -> Round:
    job, pieces = _lay_out(bench, name, rows, workers)
    gpus = [""]
    if workers.gpus:
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(torch.cuda.device_count())))).split(",")
    started, make = time.time(), partial(TimedWorker, job, workers.number)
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
