"""What a released version stored must always open. Never regenerate a fixture: add one for each new version."""

import json
import shutil
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest

import cnl_ray
from cnl_ray import Entity, Sentence, formats
from cnl_ray.evaluation.trials import Arm, Trials
from cnl_ray.files import Location
from cnl_ray.store import shards
from tests.runs import assert_whole, contents, manifest, opened, rows, steps_run

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"


@pytest.fixture
def fixtures(tmp_path, monkeypatch):
    """The folder holds the runs, with the corpus and the tiny models that their configs name."""
    monkeypatch.chdir(shutil.copytree(FIXTURES / "version-1", tmp_path / "stored"))


@pytest.fixture
def stored(fixtures):
    """Of `quick`, and evaluated."""
    return Path("run")


def trained(run):
    return {file: file.stat().st_mtime_ns for file in run.glob("models/**/*.safetensors")}


def cut_short(run, begun, later):
    """As a driver that is killed in the steps `begun` leaves it: they lack their last shard."""
    (run / "run.json").write_text(json.dumps(json.loads((run / "run.json").read_text()) | {"complete": False}))
    for step in begun:
        head = {key: manifest(run, step)[key] for key in ("format_version", "fingerprint")}
        (run / f"manifests/{step}.json").write_text(json.dumps(head | {"done": False}))
        max(run.glob(f"work/{step}/*.parquet")).unlink()
    for step in (*later, "candidates", "silver"):
        (run / f"manifests/{step}.json").unlink()
        shutil.rmtree(run / step if (run / step).exists() else run / "work" / step)


@pytest.mark.parametrize("name", ["run", "cpu"])
def test_its_silver_reads_whole(fixtures, name):
    silver = list(formats.read(f"{name}/silver"))
    assert len(silver) == json.loads(Path(name, "report.json").read_text())["silver"]["sentences"]
    assert all(sentence.nestings() for sentence in silver)


def test_a_run_of_cpu_stays_finished_and_evaluates(fixtures):
    run = Path("cpu")
    before, models = contents(run / "silver"), trained(run)
    assert steps_run(cnl_ray.augment(config=run / "config.toml")) == []
    assert cnl_ray.evaluate(run)["silver_sentences"] == len(rows(run / "silver"))
    assert (contents(run / "silver"), trained(run)) == (before, models)


def test_its_first_command_keeps_the_presets_old_values(fixtures):
    named = tomllib.loads(Path("cpu/config.toml").read_text())
    left_to_the_preset = ("format_version", "generation", "check", "harvest", "selection")
    settings = {key: value for key, value in named.items() if key not in left_to_the_preset}
    for _ in range(2):  # the second time, they are on record
        assert steps_run(cnl_ray.augment(settings=settings)) == []


@pytest.mark.parametrize(
    ("name", "begun", "later"),
    [
        ("run", ["generate", "check", "score"], []),
        ("run", ["fuse", "generate", "check", "score"], []),
        ("cpu", ["write-label"], ["harvest", "mentions", "replace"]),
    ],
)
def test_a_half_finished_run_resumes_without_training(fixtures, name, begun, later):
    run = Path(name)
    before, models = {row["id"]: row["template"] for row in rows(run / "candidates")}, trained(run)
    cut_short(run, begun, later)
    report = cnl_ray.augment(config=run / "config.toml")
    assert set(steps_run(report)) - {"retrieve"} == {*begun, *later, "candidates", "silver"}
    assert trained(run) == models
    assert {row["id"]: row["template"] for row in rows(run / "candidates")} == before
    assert steps_run(cnl_ray.augment(config=run / "config.toml")) == []


def test_a_run_that_was_killed_in_training_goes_on_from_its_checkpoint(fixtures):
    run = Path("killed")
    tagger = contents(run / "models/tagger")
    report = cnl_ray.augment(config=run / "config.toml")
    assert steps_run(report)[0] == "generator"
    assert report["run"]["training"]["generator"]["resumed_at"]["epoch"] > 0
    assert contents(run / "models/tagger") == tagger
    assert_whole(run)


def test_an_arm_keeps_the_folder_that_the_first_release_gave_it(stored):
    settings = opened(stored)[0]
    with ExitStack() as stack:
        trials = Trials(settings, Location.parse(stored), stack)
        gold = trials.stage(map(Sentence.from_row, shards.read_rows(Location.parse(stored / "gold"), "train")))
        assert trials.folder(Arm("gold", gold), 0) == "evaluation/gold-0-60bfe46835"


def test_its_config_finds_every_step_finished(stored):
    before = contents(stored / "silver")
    report = cnl_ray.augment(config=stored / "config.toml")
    assert steps_run(report) == []
    assert report["evaluation"]["verdict"] == "no clear effect"
    assert contents(stored / "silver") == before


def test_its_candidates_can_be_selected_again(stored):
    before = len(rows(stored / "silver"))
    cnl_ray.augment(config=stored / "config.toml", settings={"selection.keep_rate": 1.0})
    assert len(rows(stored / "silver")) > before
    assert_whole(stored)


def test_its_recogniser_labels_text(stored):
    (labelled,) = cnl_ray.predict(stored, [["The", "mayor", "of", "Lima", "left", "early", "."]])
    assert labelled.entities == (Entity(0, 4, "PER"), Entity(3, 4, "GPE"))


def test_a_newer_version_gets_a_clear_message(stored):
    marker = json.loads((stored / "run.json").read_text())
    (stored / "run.json").write_text(json.dumps(marker | {"format_version": 99}))
    with pytest.raises(cnl_ray.InputError, match=r"format version 99.*Upgrade cnl-ray"):
        cnl_ray.augment(config=stored / "config.toml")


def test_it_predicts_with_the_jobs_own_vote_and_without_a_tagger_that_has_moved(stored):
    sentence = ["The", "mayor", "of", "Lima", "left", "early", "."]
    assert next(cnl_ray.predict("cpu", [sentence])).entities
    config = stored / "config.toml"
    shutil.rmtree(stored / "models/tagger")
    settings = opened(stored, tagger__trained=True, tagger__model="./moved")[0]
    config.write_text(settings.to_toml())
    assert next(cnl_ray.predict(stored, [sentence])).entities
