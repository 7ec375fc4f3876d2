"""Takes one shard through a chain of stages, writing each stage's shard under a fixed name."""

import time
from collections.abc import Mapping

from cnl_ray.core.errors import JobError
from cnl_ray.models.loading import best_device
from cnl_ray.pipeline.chains import HARVEST_SPLIT, READS
from cnl_ray.pipeline.job import Job
from cnl_ray.pipeline.stage import Stage
from cnl_ray.store import shards
from cnl_ray.store.shards import Row

_TOLERATED_ERRORS = 2  # a shard, or this share of it if that is more
_TOLERATED_SHARE = 0.05


class ShardWorker:
    def __init__(self, job: Job, stages: Mapping[str, type[Stage]]) -> None:
        self.job, self.kinds = job, stages
        self.loaded: dict[str, Stage] = {}

    def __call__(self, name: str) -> dict[str, tuple[int, float]]:
        """Rows and seconds by stage. A shard that exists is whole, and is not made again."""
        if not (self.job.root / "run.json").exists():
            raise JobError(f"{self.job.root}: a worker cannot see the run folder. Is its storage gone, or not shared?")
        done = {}
        for step, kind in self.kinds.items():
            target = self.job.folder(step) / name
            if target.exists():
                continue
            if step not in self.loaded:
                self.loaded[step] = kind(self.job, best_device())
            started, stage = time.perf_counter(), self.loaded[step]
            reads = "harvest" if READS[step] == "gold" and name.startswith(HARVEST_SPLIT) else READS[step]
            rows = shards.read_table(self.job.folder(reads) / name).to_pylist()
            live = [row for row in rows if not row.get("reason") and not row.get("left_out")]
            results = [stage.carry(row) for row in rows if row.get("reason")] + _run(step, stage, live)
            shards.write_rows(results, kind.schema, target)
            done[step] = (len(live), time.perf_counter() - started)
        return done


def _run(step: str, stage: Stage, rows: list[Row]) -> list[Row]:
    """Halves a failing batch until the rows at fault stand alone, and rejects those with their error."""
    results, errors = [], 0
    waiting = [rows] if rows else []
    while waiting:
        batch = waiting.pop()
        try:
            results += stage(batch)
        except OSError:
            raise  # the storage is at fault, not the row
        except Exception as error:
            if len(batch) > 1:
                waiting += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
                continue
            errors += 1
            detail = f"{step}: {type(error).__name__}: {error}"[:500]
            if errors > max(_TOLERATED_ERRORS, _TOLERATED_SHARE * len(rows)) or errors == len(rows) > 1:
                raise JobError(f"{errors} rows of one shard failed; the last, {batch[0]['id']}, in {detail}") from error
            results.append(stage.carry(batch[0] | {"reason": "error", "detail": detail}))
    return results
