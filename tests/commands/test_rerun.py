"""Running again on the same folder."""

import pytest

import cnl_ray
from cnl_ray import config, formats
from cnl_ray.cli import main
from cnl_ray.core.sentence import Sentence
from cnl_ray.files import Location
from cnl_ray.inputs import survey
from cnl_ray.preflight import choices
from cnl_ray.preflight.request import Request
from cnl_ray.run.claim import Claim
from cnl_ray.run.folder import RunFolder
from tests.runs import assert_whole, contents, cut, distinct_in_export, recorded, rows, steps_run, steps_to_do
from tests.tiny import EXAMPLE, as_arguments, example, tiny_recipe, tiny_settings, write_corpus


def test_the_same_command_skips_every_step_and_adds_no_row(run, models, capsys):
    before = contents(run / "silver")
    assert main(["augment", "--out", str(run), *as_arguments(tiny_settings(models))]) == 0
    assert contents(run / "silver") == before
    summary = capsys.readouterr().out
    assert summary.count("reused") == 14
    assert f"{run}/silver" in summary


def test_the_config_of_a_copy_works_on_the_copy(run, finished):
    before = contents(finished)
    assert str(finished) in (run / "config.toml").read_text()
    report = cnl_ray.augment(config=run / "config.toml")
    assert (report["run"]["out"], steps_run(report)) == (str(run), [])
    assert contents(finished) == before


def test_a_run_keeps_all_that_it_was_given(run):
    before, export = recorded(run), contents(run / "export")
    assert steps_run(cnl_ray.augment(EXAMPLE / "train.jsonl", out=run)) == []
    assert recorded(run) == before.changed({"out": str(run)})
    assert contents(run / "export") == export != {}


def test_unset_drops_what_it_was_given_and_the_plan_says_why(run, capsys):
    plan = cnl_ray.augment(EXAMPLE / "train.jsonl", out=run, unset=["data.test"], dry_run=True)
    assert list(plan["replaced"]) == ["test", "candidates", "silver"]
    assert main(["augment", "--dry-run", "--out", str(run), "--unset", "tagger.epochs", "--unset", "generation"]) == 0
    assert "  fuse              plain was 3 and is 2; fused was 3 and is 1\n" in capsys.readouterr().out


def test_another_preset_keeps_what_the_user_chose(run):
    assert cnl_ray.augment(out=run, dry_run=True)["preset"] == "quick"
    plan = cnl_ray.augment(out=run, preset="paper", dry_run=True)
    assert plan["models"]["tagger"] == recorded(run).tagger.model
    assert "check.mode was new_words and is exact" in plan["replaced"]["check"]
    assert plan["steps"]["tagger"] == "finished"


def test_an_edit_of_the_config_counts_as_given(run):
    file, before = run / "config.toml", recorded(run).tagger.learning_rate
    edited = (
        file.read_text()
        .replace("keep_rate = 0.7", "keep_rate = 0.5")
        .replace("adapter_rank = 0", "adapter_rank = 4", 1)
    )
    file.write_text(edited)
    values = Request.on(RunFolder(Location.parse(run)), {}).under("cpu", "en")
    assert (values["selection.keep_rate"], values["tagger.adapter_rank"]) == (0.5, 4)
    RunFolder(Location.parse(run)).save_settings(recorded(run), [])
    file.write_text(file.read_text().replace(f"\nlearning_rate = {before}", "\nlearning_rate = 0.125", 1))
    assert recorded(run).tagger.rate == 0.125


def test_a_relative_path_to_the_same_names_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = {"preset": "cpu", "language": "en", "data.names": str(tmp_path / "names.tsv"), "mentions.samples": 4}
    for name, samples in (("names.tsv", 4), ("other.tsv", None)):
        assert Request({"data.names": name}, stored, frozenset()).under("cpu", "en").get("mentions.samples") == samples


def test_a_count_raises_the_samples_once(models, tmp_path):
    given = tiny_settings(models, selection__count=1000)
    inputs, run = survey(config.resolve(given).data, 0), RunFolder(Location.parse(tmp_path))
    first = choices.settle(given, inputs)
    run.mark(complete=False)
    run.save_settings(first, given)
    assert first.samples == 36

    def again(**values):
        return choices.settle(Request.on(run, config.flatten(values)).under("quick", "en"), inputs)

    assert again(**given).samples == again().samples == 36
    assert again(selection={"count": 10}).samples == 6  # a mistyped count
    run.mark(complete=True)
    assert again(selection={"count": 10}).samples == 36
    assert again(selection={"keep_rate": 0.5}).selection.count == 0


def test_a_corrected_corpus_goes_on(run, tmp_path):
    first, *rest = example("train")
    train = write_corpus(
        tmp_path / "more.jsonl", [Sentence(first.tokens, first.entities[:1]), *rest, *example("dev") * 5]
    )
    replaced = cnl_ray.augment(train, out=run, dry_run=True)["replaced"]
    assert (replaced["gold"], replaced["tagger"]) == ("the train or dev data changed", "it depends on gold")


def test_a_small_part_of_the_corpus_is_refused_even_beside_a_damaged_shard(run, tmp_path):
    cut(max(run.glob("gold/train-*")))
    with pytest.raises(cnl_ray.InputError, match="another corpus"):
        cnl_ray.augment(write_corpus(tmp_path / "corrected.jsonl", example("train")[:5]), out=run)


def test_exports_follow_deleted_shards_and_go_only_when_unset(run):
    min((run / "silver").iterdir()).unlink()
    cnl_ray.augment(out=run, settings={"export": ["bio"]})
    for name in ("jsonl", "bio"):
        assert distinct_in_export(run, name) == 80 + len(rows(run / "silver"))
    cnl_ray.augment(out=run, unset=["export"])
    assert not list(run.glob("export*"))


def test_an_edited_shard_outlives_its_manifest(run):
    formats.write(example("train")[:3], str(min((run / "silver").iterdir())), "parquet", overwrite=True)
    edited = contents(run / "silver")
    cut(run / "manifests/silver.json")
    cnl_ray.augment(out=run)
    assert contents(run / "silver") == edited
    cnl_ray.augment(out=run, settings={"selection.keep_rate": 0.5})
    assert [contents(folder) for folder in run.glob("silver-edited-*")] == [edited]


def test_an_edited_export_is_rescued(run, models):
    settings = tiny_settings(models, export=["jsonl"])
    cnl_ray.augment(out=run, settings=settings)
    assert not list(run.glob("export-edited-*"))
    write_corpus(run / "export" / "jsonl" / "train.jsonl", example("dev"))
    edited = contents(run / "export")
    cnl_ray.augment(out=run, settings=settings)
    assert [contents(folder) for folder in run.glob("export-edited-*")] == [edited] != [contents(run / "export")]


def test_other_resources_repeat_nothing(run, models):
    assert steps_to_do(out=run, settings=tiny_settings(models, resources__actors=2)) == []


def test_another_keep_rate_repeats_only_the_selection(run, models, caplog):
    caplog.set_level("INFO")
    before = len(rows(run / "silver"))
    report = cnl_ray.augment(out=run, settings=tiny_settings(models, selection__keep_rate=0.35))
    assert steps_run(report) == ["candidates", "silver"]
    assert "Replacing candidates: selection.keep_rate was 0.7 and is 0.35." in caplog.text
    assert "Step 2 of 2: silver (under a minute left in all)" in caplog.text
    assert len(rows(run / "silver")) == pytest.approx(before / 2, abs=1)
    assert distinct_in_export(run) == 80 + len(rows(run / "silver"))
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


@pytest.mark.slow
def test_changed_input_with_trained_models_leaves_no_old_row(run, finished, models, tmp_path):
    train = write_corpus(tmp_path / "train.jsonl", example("train")[-40:])
    brought = {f"{role}__model": str(finished / "models" / role) for role in ("tagger", "generator")}
    brought |= {"tagger__trained": True, "generator__trained": True}
    report = cnl_ray.augment(out=run, settings=tiny_settings(models, data__train=str(train), **brought))
    assert report["run"]["training"] == {}
    assert report["funnel"]["candidates"] == 40 * 6
    assert_whole(run)


def test_a_dry_run_prints_the_plan_and_changes_nothing(run, models, capsys):
    before = contents(run)
    arguments = as_arguments(tiny_settings(models, scorer__stride=2))
    assert main(["augment", "--dry-run", "--out", str(run), *arguments]) == 0
    printed = capsys.readouterr().out
    to_do = [line.split()[0] for line in printed.splitlines() if line.endswith("to do")]
    assert "The work takes under a minute" in printed
    assert to_do == ["score", "candidates", "silver"]
    assert contents(run) == before


def test_a_second_job_on_a_folder_is_refused(run, models):
    before = contents(run / "silver")
    with Claim(Location.parse(run)), pytest.raises(cnl_ray.InputError, match="another job is working"):
        cnl_ray.augment(out=run, settings=tiny_settings(models, seed=1))
    assert contents(run / "silver") == before


def test_a_run_keeps_to_the_defaults_that_it_was_begun_with(run, models, monkeypatch):
    preset = config.preset_values
    for module in (config, choices):
        monkeypatch.setattr(module, "preset_values", lambda *which: preset(*which) | {"generation.top_k": 3})
    assert steps_to_do(out=run, settings=tiny_settings(models)) == []
    plan = cnl_ray.augment(out=run, unset=["generation.top_k"], dry_run=True)
    assert plan["steps"]["generate"] == "to do"
    assert {"train tagger", "keywords + embed", "train generator"} <= plan["pools"].keys()


def test_templates_are_left_out_where_the_generator_lacks_the_language(models, writer_model, tmp_path):
    settings = tiny_settings(models, **tiny_recipe(models, writer_model), generator__model=str(models / "mbart"))
    by_default = {key: value for key, value in settings.items() if not key.startswith("generation.")}
    for language, generates in (("de", True), ("da", False)):
        plan = cnl_ray.augment(out=tmp_path, settings=by_default | {"language": language}, dry_run=True)
        assert ("generate" in plan["steps"]) == generates
    with pytest.raises(cnl_ray.InputError, match="language 'da' is not one of the generator's"):
        cnl_ray.augment(out=tmp_path, settings=settings | {"language": "da"}, dry_run=True)
