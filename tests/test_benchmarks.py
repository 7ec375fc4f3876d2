"""The benchmarks run, and their peers do our work. Tiny models say nothing of speed, so no figure is judged."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cnl_ray
from cnl_ray import Entity, Sentence
from tests.tiny import EXAMPLE, example, tiny_recipe, tiny_settings, write_corpus

pytestmark = pytest.mark.slow

STAGES = Path(__file__).resolve().parents[1] / "benchmarks" / "stages.py"
QUALITY = STAGES.with_name("quality.py")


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


def test_the_quality_table_has_each_arm_and_the_models_of_the_job(models, writer_model, tmp_path):
    (corpus := tmp_path / "example").mkdir()
    write_corpus(corpus / "train-200.jsonl", example("train")[:60])
    write_corpus(corpus / "train-all.jsonl", example("train") + example("test")[:3])
    for name, source in (("train-400", "train"), ("dev", "dev"), ("test", "test")):
        shutil.copy(EXAMPLE / f"{source}.jsonl", corpus / f"{name}.jsonl")
    changes = tiny_recipe(models, writer_model) | {"mentions__samples": 0, "harvest__sentences": 0}
    changes |= {"generation__plain": 0, "generation__fused": 0, "selection__max_doubt": 9.0, "voter__count": 2}
    settings = tiny_settings(models, **changes | {"voter__steps": 120})  # unlike the arms' steps
    options = [f"--set={key}={json.dumps(value)}" for key, value in settings.items() if not key.startswith("data.")]
    arms = ["gold", "gold_400", "recipe", "tagger", "vote", "voters"]
    options += ["--data", tmp_path, "--out", tmp_path / "out", "--corpora", "example", "--tables", "main", "--json"]
    command = [sys.executable, QUALITY, *options, "--seeds", "1", "--only", *arms]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    table = json.loads(done.stdout)["example"]["main"]
    assert list(table) == arms
    assert table["gold"]["test_sentences"] == len(example("test")) - 3
    assert table["recipe"]["silver_sentences"] > 0
    assert table["recipe"]["against"]["gold"][0] == pytest.approx(
        table["recipe"]["micro_f1"] - table["gold"]["micro_f1"]
    )
    assert len(set(table["voters"]["micro_f1_by_seed"])) == 2
    assert table["voters"]["steps"] == 120
    assert "| voters, 120 steps |" in done.stderr


def test_an_answer_is_looked_up_where_the_corpus_has_a_space_in_a_token(monkeypatch, tmp_path):
    truth = [Sentence(("From", "La Paz", "to", "Lima"), (Entity(1, 2, "GPE"), Entity(3, 4, "LOC")))]
    asked = [{"tokens": ["From", "La", "Paz", "to", "Lima"], "start": a, "end": b} for a, b in ((1, 3), (2, 3), (4, 5))]
    monkeypatch.setattr(cnl_ray, "review", lambda *_: asked)
    runpy.run_path(str(STAGES.with_name("looked_up.py")))["write_answers"](None, 3, truth, truth, 0, tmp_path / "a")
    assert [json.loads(line)["type"] for line in (tmp_path / "a").read_text().splitlines()] == ["GPE", None, "LOC"]
