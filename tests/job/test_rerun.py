"""Running again on the same folder."""

import pytest

import cnl_ray
from cnl_ray import config
from cnl_ray.cli import main
from cnl_ray.core.sentence import Sentence
from cnl_ray.files import Location
from cnl_ray.store.claim import Claim
from tests.runs import assert_whole, contents, rows, steps_run
from tests.tiny import as_arguments, example, tiny_recipe, tiny_settings, write_corpus


def test_the_same_command_skips_every_step_and_adds_no_row(run, models, capsys):
    before = contents(run / "silver")
    assert main(["augment", "--out", str(run), *as_arguments(tiny_settings(models))]) == 0
    assert contents(run / "silver") == before
    summary = capsys.readouterr().out
    assert summary.count("reused") == 14
    assert f"{run}/silver" in summary


def test_the_stored_config_reruns_the_job(run):
    assert steps_run(cnl_ray.augment(config=run / "config.toml", out=run)) == []


def test_a_run_keeps_its_preset_whatever_the_hardware(run, models):
    settings = {key: value for key, value in tiny_settings(models).items() if key != "preset"}
    assert cnl_ray.augment(out=run, settings=settings)["run"]["preset"] == "quick"


def test_an_edited_export_is_rescued(run, models):
    settings = tiny_settings(models, export=["jsonl"])
    cnl_ray.augment(out=run, settings=settings)
    assert not list(run.glob("export-edited-*"))
    write_corpus(run / "export" / "jsonl" / "train.jsonl", example("dev"))
    edited = contents(run / "export")
    cnl_ray.augment(out=run, settings=settings)
    assert [contents(folder) for folder in run.glob("export-edited-*")] == [edited] != [contents(run / "export")]


def test_other_resources_repeat_nothing(run, models):
    assert steps_run(cnl_ray.augment(out=run, settings=tiny_settings(models, resources__actors=1))) == []


def test_another_keep_rate_repeats_only_the_selection(run, models):
    before = len(rows(run / "silver"))
    report = cnl_ray.augment(out=run, settings=tiny_settings(models, selection__keep_rate=0.35))
    assert steps_run(report) == ["candidates", "silver"]
    assert len(rows(run / "silver")) == pytest.approx(before / 2, abs=1)
    assert not (run / "export").exists()
    assert_whole(run)


def test_a_silver_sentence_that_enters_the_test_set_leaves_silver(run, models, tmp_path):
    leaked = rows(run / "silver")[0]
    test = write_corpus(tmp_path / "test.jsonl", [Sentence.from_row(leaked)])
    report = cnl_ray.augment(out=run, settings=tiny_settings(models, data__test=str(test)))
    assert steps_run(report) == ["test", "candidates", "silver"]
    assert next(row for row in rows(run / "candidates") if row["id"] == leaked["id"])["reason"] == "copy_of_corpus"


def test_a_lost_shard_alone_is_made_again_and_alike(run, models):
    scored = sorted((run / "work" / "score").iterdir())
    lost, written = scored[0].read_bytes(), [shard.stat().st_mtime_ns for shard in scored[1:]]
    scored[0].unlink()
    assert steps_run(cnl_ray.augment(out=run, settings=tiny_settings(models))) == ["score"]
    assert scored[0].read_bytes() == lost
    assert [shard.stat().st_mtime_ns for shard in scored[1:]] == written


def test_changed_input_with_trained_models_leaves_no_old_row(run, finished, models, tmp_path):
    train = write_corpus(tmp_path / "train.jsonl", example("train")[-20:])
    brought = {f"{role}__model": str(finished / "models" / role) for role in ("tagger", "generator")}
    brought |= {"tagger__trained": True, "generator__trained": True}
    report = cnl_ray.augment(out=run, settings=tiny_settings(models, data__train=str(train), **brought))
    assert report["run"]["training"] == {}
    assert report["funnel"]["candidates"] == 20 * 6
    assert_whole(run)


def test_a_dry_run_prints_the_plan_and_changes_nothing(run, models, capsys):
    before = contents(run)
    arguments = as_arguments(tiny_settings(models, scorer__stride=2))
    assert main(["augment", "--dry-run", "--out", str(run), *arguments]) == 0
    to_do = [line.split()[0] for line in capsys.readouterr().out.splitlines() if line.endswith("to do")]
    assert to_do == ["score", "candidates", "silver"]
    assert contents(run) == before


def test_a_second_job_on_a_folder_is_refused(run, models):
    before = contents(run / "silver")
    with Claim(Location.parse(run)), pytest.raises(cnl_ray.InputError, match="another job is working"):
        cnl_ray.augment(out=run, settings=tiny_settings(models, seed=1))
    assert contents(run / "silver") == before


def test_a_run_keeps_to_the_defaults_that_it_was_begun_with(run, models, monkeypatch):
    preset = config._preset
    monkeypatch.setattr(config, "_preset", lambda *which: preset(*which) | {"generation.top_k": 3})
    assert steps_run(cnl_ray.augment(out=run, settings=tiny_settings(models))) == []
    plan = cnl_ray.augment(out=run, settings=tiny_settings(models, generation__top_k=3), dry_run=True)
    assert plan["steps"]["generate"] == "to do"
    assert {"train tagger", "annotate", "train generator", "generate"} <= plan["workers"].keys()


def test_templates_are_left_out_where_the_generator_lacks_the_language(models, writer_model, tmp_path):
    settings = tiny_settings(models, **tiny_recipe(models, writer_model), generator__model=str(models / "mbart"))
    by_default = {key: value for key, value in settings.items() if not key.startswith("generation.")}
    for language, generates in (("de", True), ("da", False)):
        plan = cnl_ray.augment(out=tmp_path, settings=by_default | {"language": language}, dry_run=True)
        assert ("generate" in plan["steps"]) == generates
    with pytest.raises(cnl_ray.InputError, match="language 'da' is not one of the generator's"):
        cnl_ray.augment(out=tmp_path, settings=settings | {"language": "da"}, dry_run=True)
