"""Faults on one machine. Each run must end with the silver data of an unbroken one."""

import json
import os
import shutil
import signal

import pytest

from tests.faults.jobs import augment, before_generation, kill_driver, shard_times, shards_in
from tests.faults.sandbox import kill_all, wait_until
from tests.runs import assert_whole, contents, copy_run, manifest, rows

pytestmark = pytest.mark.slow


def assert_same(run, unbroken):
    assert_whole(run)
    assert rows(run / "candidates") == rows(unbroken[0] / "candidates")
    assert contents(run / "silver") == contents(unbroken[0] / "silver")


def has_checkpoint(run, role):
    lists = run.glob(f"work/{role}-training/*/checkpoint_manager_snapshot.json")
    return any("checkpoint_dir_name" in file.read_text() for file in lists)


def test_a_local_run_keeps_to_the_machine_and_out_of_the_home_folder(unbroken):
    _, sandbox = unbroken
    assert sandbox.attempts_to_leave() == 0
    assert not contents(sandbox.folder / "home")
    wait_until(lambda: not sandbox.processes(), 10)
    # The counter does count. Connecting a UDP socket sends nothing, and this address is kept for documentation.
    sandbox.start("bash", "-c", "exec 3<>/dev/udp/192.0.2.1/9").wait()
    assert sandbox.attempts_to_leave() > 0


def test_the_driver_is_killed_in_each_kind_of_step(sandbox, models, unbroken, tmp_path):
    run = tmp_path / "run"
    moments = {
        "gold": lambda: shards_in(run / "gold"),
        "tagger": lambda: has_checkpoint(run, "tagger"),
        "embed": lambda: shards_in(run / "work/embed"),
        "generator": lambda: has_checkpoint(run, "generator"),
        "index": lambda: (run / "manifests/index.json").exists(),
        "score": lambda: len(shards_in(run / "work/score")) > 2,
        "silver": lambda: shards_in(run / "silver"),
    }
    written = {}
    for step, is_under_way in moments.items():
        kill_driver(sandbox, augment(sandbox, models, run), is_under_way)
        # The first and the last take milliseconds, so there the signal may come just too late.
        assert step in ("gold", "silver") or not manifest(run, step)["done"]
        written = shard_times(run) | written
    augment(sandbox, models, run).succeed()
    assert {shard: shard.stat().st_mtime_ns for shard in written} == written
    assert all(manifest(run, role)["training"]["resumed_at"] for role in ("tagger", "generator"))
    assert_same(run, unbroken)


def test_a_training_worker_and_an_actor_are_killed(sandbox, models, unbroken, tmp_path):
    run = before_generation(unbroken, tmp_path)
    shutil.rmtree(run / "models/generator")
    job = augment(sandbox, models, run, resources__actors=None)
    wait_until(lambda: has_checkpoint(run, "generator"), job=job)
    (worker,) = sandbox.processes("ray::RayTrainWorker")
    worker.kill()
    wait_until(lambda: shards_in(run / "work/score"), job=job)
    sandbox.processes("ray::MapWorker")[0].kill()
    job.succeed()
    assert manifest(run, "generator")["training"]["resumed_at"]
    assert_same(run, unbroken)


def test_ctrl_c_stops_the_job_and_leaves_no_process(sandbox, models, unbroken, tmp_path):
    run = before_generation(unbroken, tmp_path)
    shutil.rmtree(run / "models/generator")
    for is_under_way in (lambda: has_checkpoint(run, "generator"), lambda: shards_in(run / "work/score")):
        job = augment(sandbox, models, run)
        wait_until(is_under_way, job=job)
        job.process.send_signal(signal.SIGINT)
        assert job.wait(15) == 1
        assert "Interrupted" in job.errors()
        assert "Traceback" not in job.errors()
        wait_until(lambda: not sandbox.processes(), 10)
    augment(sandbox, models, run).succeed()
    assert_same(run, unbroken)


def test_the_disk_fills(sandbox, models, unbroken, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    sandbox.run("mount", "-t", "tmpfs", "tmpfs", disk)
    run = before_generation(unbroken, sandbox.inside(disk))
    usage = os.statvfs(run)
    sandbox.run("mount", "-o", f"remount,size={(usage.f_blocks - usage.f_bfree) * usage.f_frsize + 200_000}", disk)
    job = augment(sandbox, models, disk / "run")
    assert job.wait() == 1
    assert "No space left on device" in job.errors()
    assert "Traceback" not in job.errors()
    assert shards_in(run / "work/generate")

    sandbox.run("mount", "-o", "remount,size=200m", disk)
    augment(sandbox, models, disk / "run").succeed()
    assert_same(run, unbroken)


def test_a_killed_evaluation_goes_on_from_its_finished_arms(sandbox, unbroken, tmp_path):
    run = copy_run(unbroken[0], tmp_path)
    job = sandbox.start("python", "jobs/evaluate.py", run, "--json", "--seeds", "2")
    wait_until(lambda: list(run.glob("evaluation/*/predicted-*")), job=job)
    kill_all(job.family())
    written = {file: file.stat().st_mtime_ns for file in run.glob("evaluation/*/predicted-*")}
    assert len(written) < 14  # on test and dev, by three arms of two seeds and the tagger
    assert json.loads(sandbox.run("python", "jobs/evaluate.py", run, "--json", "--seeds", "2"))["seeds"] == [0, 1]
    assert {file: file.stat().st_mtime_ns for file in written} == written
