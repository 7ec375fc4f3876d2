"""`benchmarks/gpu.py` runs. Small models on a CPU say nothing of speed, so no figure is judged."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from transformers import AutoModel

SCRIPT = str(Path(__file__).resolve().parents[2] / "benchmarks" / "gpu.py")
WITHOUT_LIBRARIES = f"""
import runpy, sys
sys.path.insert(0, {str(Path(SCRIPT).parent)!r})
sys.modules.update(dict.fromkeys(["ray", "deepspeed", "faiss"]))
runpy.run_path({SCRIPT!r}, run_name="__main__")
"""


@pytest.mark.slow
def test_every_work_is_measured_without_a_network_or_ray():
    command = [sys.executable, "-c", WITHOUT_LIBRARIES, "--device", "cpu", "--seconds", "0", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert done.returncode == 0, done.stderr
    works = json.loads(done.stdout)["works"]
    assert list(works) == ["train", "keywords", "generate", "write", "label", "pll"]
    for figures in works.values():
        assert min(figures[name] for name in ("tokens_per_second", "share_of_peak", "ratio_to_plain")) > 0


def test_a_token_costs_two_operations_for_each_weight_of_the_layers(stand_ins, monkeypatch):
    monkeypatch.syspath_prepend(Path(SCRIPT).parent)
    a_token = runpy.run_path(SCRIPT)["_a_token"]
    attention, feed_forward = 4 * 128 * 128, 2 * 128 * 256
    generator = AutoModel.from_pretrained(stand_ins.pretrained("generator"))
    assert a_token(generator.get_encoder()) == 2 * 2 * (attention + feed_forward)
    assert a_token(generator.get_decoder()) == 2 * 2 * (2 * attention + feed_forward)
