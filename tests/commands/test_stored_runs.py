"""What a released version stored must always open. Never regenerate a fixture: add one for each new version."""

import json
import shutil
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest

import cnl_ray
from cnl_ray import Entity, Sentence, formats
from cnl_ray.cli import main
from cnl_ray.config import resolve
from cnl_ray.evaluation.trials import Arm, Trials
from cnl_ray.files import Location
from cnl_ray.preflight.request import with_config
from cnl_ray.run import shards
from tests.runs import assert_whole, contents, manifest, opened, recorded, rows, steps_run, steps_to_do

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"


@pytest.fixture
def fixtures(tmp_path, monkeypatch):
    """The folder holds the runs, with the corpus and the tiny models that their configs name."""
    for release in ("version-1", "version-1b"):
        monkeypatch.chdir(shutil.copytree(FIXTURES / release, tmp_path / "stored", dirs_exist_ok=True))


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


@pytest.mark.parametrize("name", ["run", "cpu", "evaluated"])
def test_its_silver_reads_whole(fixtures, name):
    silver = list(formats.read(f"{name}/silver"))
    assert len(silver) == json.loads(Path(name, "report.json").read_text())["silver"]["sentences"]
    assert all(sentence.nestings() for sentence in silver)


def test_a_run_of_cpu_stays_finished_and_evaluates(fixtures):
    run = Path("cpu")
    before, models = contents(run / "silver"), trained(run)
    assert steps_run(cnl_ray.augment(config=run / "config.toml")) == []
    result = cnl_ray.evaluate(run)  # that release let near copies of test into silver
    assert (result["silver_sentences"], result["silver_left_out"]) == (len(rows(run / "silver")) - 3, 3)
    assert (contents(run / "silver"), trained(run)) == (before, models)


def test_its_first_command_keeps_the_presets_old_values(fixtures):
    named = tomllib.loads(Path("cpu/config.toml").read_text())
    left_to_the_preset = ("format_version", "generation", "check", "harvest", "selection")
    settings = {key: value for key, value in named.items() if key not in left_to_the_preset}
    assert (
        steps_run(cnl_ray.augment(settings=settings)) == steps_to_do(settings=settings) == []
    )  # before and after migration


@pytest.mark.slow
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
    assert steps_to_do(config=run / "config.toml") == []


@pytest.mark.slow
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
    assert report["evaluation"]["settings"] == {"evaluation.steps": report["evaluation"]["steps"]}
    assert contents(stored / "silver") == before


def test_its_candidates_can_be_selected_again(stored):
    before = len(rows(stored / "silver"))
    cnl_ray.augment(config=stored / "config.toml", settings={"selection.keep_rate": 1.0})
    assert len(rows(stored / "silver")) > before
    assert_whole(stored)


def test_its_recogniser_labels_text(stored):
    (labelled,) = cnl_ray.predict(stored, [["The", "mayor", "of", "Lima", "left", "early", "."]], arm="silver")
    assert labelled.entities == (Entity(0, 4, "PER"), Entity(3, 4, "GPE"))


def test_the_second_release_s_run_stays_finished_and_evaluated(fixtures):
    run = Path("evaluated")
    before, models, result = contents(run / "silver"), trained(run), manifest(run, "evaluation")["result"]
    arms = {file: file.stat().st_mtime_ns for file in run.glob("evaluation/*/model/*.safetensors")}
    report = cnl_ray.augment(config=run / "config.toml")
    assert steps_run(report) == steps_to_do(out=run) == []
    assert report["evaluation"].items() >= result.items()
    assert all("origin" in manifest(run, step["name"]) for step in report["run"]["steps"])
    assert not [file for file in run.glob("**/model*/profile.json") if "Oslo" in file.read_text()]
    assert cnl_ray.evaluate(run)["arms"]["gold"]["model"] == result["arms"]["gold"]["model"]
    assert (contents(run / "silver"), trained(run)) == (before, models)
    assert {file: file.stat().st_mtime_ns for file in arms} == arms


def test_a_change_to_an_older_run_repeats_no_more_than_it_must(fixtures):
    config = Path("evaluated/config.toml")
    config.write_text(config.read_text().replace("stride = 8", "stride = 2"))
    assert set(steps_to_do(config=config)) == {
        "text-score",
        "write-score",
        "replace-score",
        "score",
        "candidates",
        "silver",
    }


@pytest.mark.parametrize("is_migrated", [False, True])
@pytest.mark.parametrize(("run", "step"), [("evaluated", "gold"), ("evaluated", "tagger"), ("cpu", "gold")])
def test_a_lost_manifest_repeats_its_step_alone(fixtures, run, step, is_migrated):
    if is_migrated:
        cnl_ray.augment(out=run)
    Path(run, "manifests", f"{step}.json").unlink()
    assert steps_to_do(out=run) == [step]


def test_its_models_predict_as_they_did(fixtures):
    for line in map(json.loads, Path("predicted.jsonl").read_text().splitlines()):
        found = cnl_ray.predict(
            line["model"], [s["tokens"] for s in line["sentences"]], arm=line["arm"], probabilities=True
        )
        for sentence, row in zip(found, line["sentences"], strict=True):
            assert sentence.entities == Sentence.from_row(row).entities
            chances = [entity["probability"] for entity in row["entities"]]
            assert [sentence.probabilities[e] for e in sentence.entities] == pytest.approx(
                chances, abs=0.02
            )  # bf16 or not


@pytest.mark.slow
def test_the_second_release_s_killed_runs_go_on(fixtures):
    report = cnl_ray.augment(config="in-training/config.toml")
    assert report["run"]["training"]["tagger"]["resumed_at"]
    run = Path("in-stream")
    models, made = trained(run), contents(run / "work/generate")
    assert steps_run(cnl_ray.augment(config=run / "config.toml"))[0] == "retrieve"
    assert trained(run) == models
    assert made.items() < contents(run / "work/generate").items()
    assert_whole(run, samples=14)


def test_only_a_whole_copy_of_an_old_config_takes_the_old_values(fixtures):
    Path("mine.toml").write_text("format_version = 1\nseed = 3\n")
    assert resolve({"preset": "cpu"} | with_config("mine.toml", {})) == resolve({"preset": "cpu", "seed": 3})
    assert with_config(shutil.copy("run/config.toml", "copy.toml"), {})["selection.near_copy"] == 0
    assert with_config(shutil.copy("cpu/config.toml", "copy.toml"), {})["selection.fluency_cut"] == 0
    assert recorded("cpu").selection.fluency_cut == 0 < recorded("evaluated").selection.fluency_cut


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


def test_a_dry_evaluation_counts_only_the_trainings_that_are_left(fixtures, capsys):
    run = Path("evaluated")
    before, seeds = contents(run), recorded(run).evaluation.seeds
    assert [cnl_ray.evaluate(run, dry_run=True)[key] for key in ("trainings", "seconds")] == [0, 0]
    assert main(["evaluate", str(run), "--dry-run", "--seeds", str(seeds + 1)]) == 0
    assert "Trainings to do: 3, " in capsys.readouterr().out
    searched = cnl_ray.evaluate(run, search_keep_rate=True, dry_run=True)
    assert searched["trainings"] >= 4 * seeds and searched["seconds"] > 0
    assert contents(run) == before
