"""What an actor does with a block: it takes the shard through its steps, and commits each step's result."""

import json
import time
import traceback
from collections.abc import Callable, Sequence
from posixpath import basename
from typing import TypeAlias, cast

import pyarrow as pa

from cnl_ray.core.errors import InputError, JobError
from cnl_ray.engine.heap import release_freed_memory
from cnl_ray.engine.memory import Memory
from cnl_ray.engine.step import Map, Pieces, SomeStep, Step
from cnl_ray.engine.worker_errors import explained
from cnl_ray.engine.workspace import Workspace
from cnl_ray.files import Json
from cnl_ray.run import shards
from cnl_ray.run.folder import MARKER
from cnl_ray.run.shards import Row

# A block is a shard's rows and one more, its receipt. So a shard with no rows still arrives, and so does a failure.
Receipt: TypeAlias = Json

_TOLERATED_ERRORS = 2  # a shard, or this share of it if that is more
_TOLERATED_SHARE = 0.05


def handled(title: str, work: Callable[[pa.Table, Receipt], pa.Table], block: pa.Table) -> pa.Table:
    rows, receipt = block.slice(0, len(block) - 1).drop_columns("receipt"), json.loads(block["receipt"][-1].as_py())
    try:
        rows = rows if "failure" in receipt else work(rows, receipt)
    except Exception as error:  # raised from here, it would reach the driver without its cause
        traceback.print_exc()
        failure = explained(title, error)
        receipt |= {"failure": str(failure), "bad_input": isinstance(failure, InputError)}
    return pa.concat_tables([rows, pa.table({"receipt": [json.dumps(receipt)]})], promote_options="default")


class Worker:
    def __init__(self, steps: Sequence[Step], space: Workspace) -> None:
        self.steps, self.space = steps, space
        self._started: dict[Step, Step] = {}

    def loaded(self, step: SomeStep) -> SomeStep:
        if step not in self._started:
            release_freed_memory()
            self._started[step] = step.started(self.space)
        release_freed_memory()
        return cast(SomeStep, self._started[step])

    def __call__(self, table: pa.Table, receipt: Receipt) -> pa.Table:
        """Notes each step's rows and seconds on the receipt. A shard that exists is whole, and is not made again."""
        if not (self.space.root / MARKER).exists():
            raise JobError(
                f"{self.space.root}: a worker cannot see the run folder. Is its storage gone, or not shared?"
            )
        for step in self.steps:
            if isinstance(step, Map):
                table = self._map(step, table, receipt) if step.takes(receipt["piece"]) else table
            elif isinstance(step, Pieces):
                started = time.perf_counter()
                receipt["done"][step.name] = (self.loaded(step)(receipt["piece"]), time.perf_counter() - started)
        return table

    def _map(self, step: Map, table: pa.Table, receipt: Receipt) -> pa.Table:
        if (shard := step.folder_in(self.space.root) / basename(receipt["piece"])).exists():
            return shards.read_table(shard)
        work, started, rows = self.loaded(step), time.perf_counter(), table.to_pylist()
        work.memory = Memory(self.space.memories.get(step.name), shard.name)
        live = [row for row in rows if not row.get("reason") and not row.get("left_out")]
        results = [work.carry(row) for row in rows if row.get("reason")] + _run(work, live)
        work.memory.save()
        shards.write_table(table := pa.Table.from_pylist(results, work.schema), shard)
        receipt["done"][step.name] = (len(live), time.perf_counter() - started)
        return table


def _run(work: Map, rows: list[Row]) -> list[Row]:
    """Halves a failing batch until the rows at fault stand alone, and rejects those with their error."""
    results, errors = [], 0
    waiting = [rows] if rows else []
    while waiting:
        batch = waiting.pop()
        try:
            results += work(batch)
        except OSError:
            raise  # the storage is at fault, not the row
        except Exception as error:
            if len(batch) > 1:
                waiting += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
                continue
            errors += 1
            detail = f"{work.name}: {type(error).__name__}: {error}"[:500]
            if errors > max(_TOLERATED_ERRORS, _TOLERATED_SHARE * len(rows)) or errors == len(rows) > 1:
                raise JobError(f"{errors} rows of one shard failed; the last, {batch[0]['id']}, in {detail}") from error
            results.append(work.carry(batch[0] | {"reason": "error", "detail": detail}))
    return results
