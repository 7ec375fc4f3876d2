"""The benchmarks run, and their peers do our work. Tiny models say nothing of speed, so no figure is judged."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import cnl_ray
from tests.tiny import tiny_recipe, tiny_settings

pytestmark = pytest.mark.slow

STAGES = Path(__file__).resolve().parents[1] / "benchmarks" / "stages.py"


def test_every_stage_is_measured_beside_its_peer(models, writer_model, tmp_path):
    for library in ("ctranslate2", "accelerate"):
        pytest.importorskip(library, reason="needs the extra `bench`")
    changes = tiny_recipe(models, writer_model) | {"mentions__samples": 0, "harvest__sentences": 0}
    changes |= {"tagger__epochs": 6, "voter__steps": 60, "selection__max_doubt": 9.0, "resources__actors": None}
    cnl_ray.augment(out=tmp_path / "run", settings=tiny_settings(models, **changes))
    options = ["--run", tmp_path / "run", "--cache", tmp_path, "--rounds", "1", "--scale", "0.1", "--threads", "1"]
    done = subprocess.run([sys.executable, STAGES, *options, "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    assert results.keys() >= {"train", "train_voter", "write", "label", "generate", "score", "keywords", "ray"}
    assert all(result["ours"] > 0 for result in results.values())
    assert all(results[key]["held_equal"] for key in ("keywords", "retrieve", "score_exact", "ray"))
    assert results["label"]["same_spans"] > 0.8
    assert all(peer["rate"] > 0 for peer in results["write"]["peers"].values())
