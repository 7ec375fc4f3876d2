import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from cnl_ray.cli import main
from cnl_ray.config import PRESETS, resolve
from cnl_ray.doctor import examination
from cnl_ray.doctor.stand_ins import SHAPES
from cnl_ray.doctor.works import WORKS, Ready
from cnl_ray.engine.gpus import fault_computing, fault_on
from cnl_ray.models.loading import ONLY_FLOAT32


@pytest.mark.slow
def test_every_check_passes_here_without_a_network(tmp_path):
    command, environment = [sys.executable, "-m", "cnl_ray", "doctor", "--json"], os.environ | {"HF_HUB_OFFLINE": "1"}
    environment.pop("RAY_ADDRESS", None)
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    checks = {check["name"]: check for check in json.loads(done.stdout)["checks"]}
    assert {name for name in checks if checks[name]["status"] == "ok"} == {*WORKS, "deepspeed", "faiss", "ray"}
    assert all(checks[work]["sentences_per_second"] > 0 for work in WORKS)


@pytest.mark.parametrize("wrong", [[3.0, 1.0, 2.0], [1.0, 2.0, np.nan]])
def test_wrong_numbers_fail_and_a_missing_library_is_named(wrong, monkeypatch, capsys):
    def work(models, device):
        return Ready(lambda: [[1.0, 2.0, 3.0] if ONLY_FLOAT32.get() else wrong], len)

    monkeypatch.setattr(examination, "WORKS", {"sum": work})
    monkeypatch.setattr(examination, "find_spec", lambda _: None)
    assert main(["doctor"]) == 1
    assert "The job also needs deepspeed, faiss, ray." in (out := capsys.readouterr().out)
    assert "Failed: sum on cpu" in out
    assert "differ from the CPU's" in out


def test_every_model_of_a_preset_has_a_shape():
    roles = ("tagger", "voter", "generator", "retrieval", "writer", "scorer")
    assert {getattr(resolve({"preset": name}), role).model for name in PRESETS for role in roles} == SHAPES.keys()


def test_a_gpu_that_is_counted_but_cannot_compute_is_found(monkeypatch):
    def too_old(*_, **__):
        raise RuntimeError("The NVIDIA driver on your system is too old.\nUpdate it.")

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch, "ones", too_old)
    assert fault_computing() == "The NVIDIA driver on your system is too old"


def test_a_device_is_tried_in_the_type_that_the_job_takes(monkeypatch):
    attend = torch.nn.functional.scaled_dot_product_attention
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": True})
    assert fault_on("cpu") is None
    monkeypatch.setattr(
        torch.nn.functional,
        "scaled_dot_product_attention",
        lambda *given: attend(*given) * (given[0].dtype == torch.float32),
    )
    assert fault_on("cpu") == "it gives wrong numbers in bfloat16"
