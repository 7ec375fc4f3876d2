"""Submitted jobs, on nodes that share no disk."""

import json
import re

import pytest
import torch

from tests.faults.jobs import augment, before_generation, job_arguments
from tests.faults.sandbox import kill_all, wait_until
from tests.faults.services import S3, SECRET, Nodes, Traffic
from tests.runs import assert_whole, contents, copy_run, manifest
from tests.tiny import EXAMPLE

pytestmark = pytest.mark.slow


def actors_of(node):
    return [process for process in node.family() if process.name().startswith("ray::MapWorker")]


def test_two_nodes_work_through_s3_and_one_is_lost(sandbox, models, tmp_path):
    s3, disk = S3(sandbox), tmp_path / "disk"
    disk.mkdir()
    s3.copy(EXAMPLE / "train.jsonl", s3.uri("train.jsonl"))
    nodes = Nodes(sandbox, "--num-cpus=1")
    second = nodes.add("--num-cpus=1", blind_to=[disk, models])

    for out, cause in (("run", "where it would be lost"), (disk / "run", "is not seen by node 127.0.0.3")):
        refused = nodes.submit(*job_arguments(models, out))
        assert refused.wait() != 0
        assert cause in refused.output()
        assert "Give --out a URI" in refused.output()
    assert not list(disk.iterdir())

    changes = {"data__train": s3.uri("train.jsonl"), "data__shard_size": 3, "resources__actors": None}
    changes |= {"tagger__adapter_rank": 8, "tagger__grow_batch": True, "generator__epochs": 6}
    changes |= {"tagger__epochs": 22, "tagger__batch_size": 2}  # steps enough for the planner to take both nodes
    changes |= {"tagger__head_learning_rate": 1e-2}
    traffic, job = Traffic(sandbox), nodes.submit(*job_arguments(models, s3.uri("run"), **changes))
    s3.wait_for_files("run/work/score", 4, job)
    moved = traffic.total_bytes()
    assert actors_of(nodes.head)
    assert actors_of(second)
    kill_all(second.family())
    job.succeed()

    run = tmp_path / "run"
    s3.copy(s3.uri("run"), run)
    assert_whole(run)
    tagger, generator = (manifest(run, role)["training"] for role in ("tagger", "generator"))
    assert (sorted(tagger["nodes"]), len(generator["nodes"])) == (["127.0.0.2", "127.0.0.3"], 1)
    assert (tagger["batch_size"], generator["batch_size"]) == (4, 8)
    a_step = moved / (len(tagger["dev_scores"]) * tagger["sentences"] / tagger["batch_size"])
    adapters = 4 * 8 * 2 * (4 * (32 + 32) + 2 * (32 + 64))  # bytes, rank, layers, and the sides of their matrices
    weights = (models / "roberta" / "model.safetensors").stat().st_size
    print(f"a step moves {a_step:.0f} bytes; the adapters have {adapters}, and all weights {weights}")
    assert 2 * adapters < a_step < 6 * adapters < weights  # gradients go both ways, and new weights one
    assert [name for name, data in contents(run).items() if SECRET.encode() in data] == []

    text = tmp_path / "text.txt"
    text.write_text("The mayor of the town spoke.")
    result = json.loads(sandbox.run("python", "jobs/evaluate.py", s3.uri("run"), "--json", "--seeds", "1"))
    assert result["arms"]["gold"]["micro_f1"] > 0
    assert json.loads(sandbox.run("python", "-m", "cnl_ray", "predict", s3.uri("run"), text))["tokens"][1] == "mayor"


def test_a_pool_grows_onto_a_node_that_joins(sandbox, tmp_path):
    nodes, seen = Nodes(sandbox, "--num-cpus=1"), tmp_path / "seen"
    seen.mkdir()
    job = nodes.submit("python", "tests/faults/pool_job.py", seen)
    wait_until(lambda: any(seen.iterdir()), job=job)
    nodes.add("--num-cpus=1")
    assert "nodes that worked: 2" in job.succeed()


def test_a_pool_that_loses_all_its_nodes_says_so_and_ends(sandbox, tmp_path):
    nodes, seen = Nodes(sandbox, "--num-cpus=0"), tmp_path / "seen"
    seen.mkdir()
    only = nodes.add("--num-cpus=1")
    job = nodes.submit("python", "tests/faults/pool_job.py", seen)
    wait_until(lambda: any(seen.iterdir()), job=job)
    kill_all(only.family())
    assert job.wait(180) != 0
    assert "1 × 1 CPU did not come free in 10 s" in job.output()


def test_an_autoscaling_cluster_grows_from_no_workers_and_keeps_what_the_job_asked_for(sandbox, tmp_path):
    def kind(most, **resources):
        return {"resources": resources | {"object_store_memory": 10**8}, "node_config": {}, "max_workers": most}

    config = {
        "cluster_name": "fake",
        "provider": {
            "type": "fake_multinode",
            "gcs_address": "127.0.0.2:6379",
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "available_node_types": {
            "ray.head.default": kind(0, CPU=0),
            "cpu": kind(1, CPU=1),
            "gpu": kind(2, CPU=1, GPU=1),
        },
        "head_node_type": "ray.head.default",
        "max_workers": 3,
        "idle_timeout_minutes": 0.1,
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        "worker_setup_commands": [],
        "worker_start_ray_commands": [],
    }
    (tmp_path / "cluster.json").write_text(json.dumps(config))
    sandbox.environment |= {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
    nodes = Nodes(sandbox, "--num-cpus=0", f"--autoscaling-config={tmp_path}/cluster.json")
    printed = nodes.submit("python", "tests/faults/autoscaled_job.py", "15").succeed()
    counts = dict(re.findall(r"(groups unplaced|CPUs|\w+ nodes kept|GPUs free): (\d+)", printed))
    kept = {"GPU nodes kept": "2", "other nodes kept": "0"}
    assert counts == {"groups unplaced": "0", "CPUs": "1", **kept, "GPUs free": "2"}, printed


def test_a_status_file_on_s3_can_be_read_while_it_is_rewritten(sandbox):
    assert "steps seen: 3" in sandbox.run("python", "tests/faults/racing_job.py", S3(sandbox).uri("run"))


def test_the_storage_goes_away(sandbox, models, unbroken, tmp_path):
    s3, run = S3(sandbox), before_generation(unbroken, tmp_path)
    s3.copy(run, s3.uri("run"))
    job = augment(sandbox, models, s3.uri("run"))
    s3.wait_for_files("run/work/score", 2, job)
    s3.kill()
    assert job.wait() == 1
    assert "a read or write failed" in job.errors()
    assert "Traceback" not in job.errors()
    assert SECRET not in job.errors()

    s3.start()
    augment(sandbox, models, s3.uri("run")).succeed()
    s3.copy(s3.uri("run"), tmp_path / "resumed")
    assert contents(tmp_path / "resumed" / "silver") == contents(unbroken[0] / "silver")


def test_the_plan_follows_a_cluster_of_1_and_8_gpus(sandbox, models, tmp_path):
    nodes = Nodes(sandbox, "--num-cpus=2", "--num-gpus=1")
    for added, gpus in (([], 1), ([7], 8)):
        for count in added:
            nodes.add(f"--num-cpus={2 * count}", f"--num-gpus={count}")
        arguments = job_arguments(models, tmp_path / "run", generator__batch_size=64, resources__actors=None)
        plan = nodes.submit(*arguments, "--dry-run").succeed()
        assert re.search(rf"train generator +{max(added, default=1)} × \(1 CPU, 1 GPU\)", plan)
        assert sum(map(int, re.findall(r"(\d+) × \(1 CPU, 0.5 GPU\)", plan))) == 2 * gpus
        if not added and not torch.backends.cuda.is_built():
            assert "warning: node 127.0.0.2 cannot use its GPU" in plan
            refused = nodes.submit(*arguments)
            assert refused.wait() != 0
            assert "cannot use its GPU: its torch is built without CUDA" in refused.output()
    assert not (tmp_path / "run").exists()


def test_a_job_runs_on_the_local_head(sandbox, models, unbroken, tmp_path):
    run = copy_run(unbroken[0], tmp_path)
    head = sandbox.start("cluster/local-head.sh", PYTHONUNBUFFERED="1")
    wait_until(lambda: "Ray runtime started" in head.output(), 120, head)
    arguments = job_arguments(models, run, scorer__stride=2)
    client = sandbox.start("ray", "job", "submit", "--", *arguments, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    assert f"Silver data: {run}/silver" in client.succeed()
    assert_whole(run)
    assert sandbox.attempts_to_leave() == 0
