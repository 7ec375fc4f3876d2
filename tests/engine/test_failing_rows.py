"""Rows that make a step fail."""

import pytest

from cnl_ray import JobError
from cnl_ray.engine.resources import Planner
from cnl_ray.engine.stream import stream
from cnl_ray.engine.worker import Worker
from cnl_ray.files import Location
from cnl_ray.run import shards
from tests.runs import opened

SHARD = "train-00000.parquet"


def with_broken_templates(run, count):
    shard = Location.parse(run / "work/fuse" / SHARD)
    rows = shards.read_table(shard).to_pylist()
    shards.write_rows([row | {"template": "<B-PER> Ann"} for row in rows[:count]] + rows[count:], shards.DRAFTS, shard)
    (run / "work/generate" / SHARD).unlink()
    return shards.read_table(shard)


def test_one_such_row_is_rejected_with_its_error(run):
    table, (_, steps, space) = with_broken_templates(run, 1), opened(run)
    rows, results = (
        table.to_pylist(),
        Worker([steps["generate"]], space)(table, {"piece": SHARD, "done": {}}).to_pylist(),
    )
    assert sorted(row["id"] for row in results) == sorted(row["id"] for row in rows)
    (failed,) = (row for row in results if row["reason"] == "error")
    assert failed["id"] == rows[0]["id"]
    assert "generate: ValueError: <B-PER> must stand before and after one word" in failed["detail"]


def test_many_such_rows_stop_the_job_and_leave_no_shard(run):
    with_broken_templates(run, 30)
    settings, steps, space = opened(run)
    with pytest.raises(JobError, match=r"^\d+ rows of one shard failed.*must stand before and after one word$"):
        stream([steps["generate"]], [f"work/fuse/{SHARD}"], space, Planner(settings.resources, settings.training, {}))
    assert not (run / "work/generate" / SHARD).exists()
