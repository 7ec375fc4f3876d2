"""Did it help? Silver shards are replaced here by data whose worth is known."""

import json
import random
import shlex
import shutil

import pytest

import cnl_ray
from cnl_ray import Entity, Sentence, formats
from cnl_ray.cli import main
from cnl_ray.core import metrics
from cnl_ray.evaluation import predict
from cnl_ray.files import Location
from cnl_ray.report.next_step import next_step
from tests.runs import assert_whole, copy_run, rows
from tests.tiny import example, write_corpus


def replace_silver(run, sentences):
    shutil.rmtree(run / "silver")
    formats.write(sentences, str(run / "silver" / "edited.parquet"), "parquet")


def reworded(sentence):
    """The same labels in another sentence."""
    return Sentence([*sentence.tokens, "then"], sentence.entities)


def scrambled(sentence, rng):
    return Sentence(rng.sample(sentence.tokens, len(sentence.tokens)), sentence.entities)


@pytest.fixture(scope="module")
def evaluated(finished, tmp_path_factory):
    """A run whose silver is true extra gold about the test set's own subjects."""
    run = copy_run(finished, tmp_path_factory.mktemp("evaluated"))
    replace_silver(run, map(reworded, example("test")))
    return run, cnl_ray.evaluate(run)


def test_true_extra_gold_helps(evaluated):
    run, result = evaluated
    assert result["verdict"] == "helps"
    assert 0 < result["interval"][0] < result["difference"] < result["interval"][1]
    assert result["silver_sentences"] == len(example("test"))
    assert list(result["arms"]) == ["gold", "silver", "mention_replacement", "tagger"]
    assert (result["comparisons"][-1]["baseline"], result["test_near_silver"]) == ("tagger", len(example("test")))
    assert result["arms"][result["best"]]["dev_micro_f1"] == max(arm["dev_micro_f1"] for arm in result["arms"].values())
    by_seed = list(zip(*(arm["micro_f1_by_seed"] for arm in list(result["arms"].values())[:3]), strict=True))
    assert len(set(by_seed)) == len(by_seed) == 3  # within one arm, two seeds can tie
    assert json.loads((run / "report.json").read_text())["evaluation"] == result
    assert f"{result['arms']['silver']['micro_f1']:.1f}" in (run / "report.html").read_text()


def test_scrambled_silver_is_no_help_and_finished_arms_are_kept(evaluated, tmp_path, capsys):
    run, rng = copy_run(evaluated[0], tmp_path), random.Random(0)
    written = {file: file.stat().st_mtime_ns for file in run.glob("evaluation/*/predicted-*")}
    replace_silver(run, [scrambled(sentence, rng) for sentence in example("train") * 3])
    assert main(["evaluate", str(run), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["verdict"] != "helps"
    assert {file: file.stat().st_mtime_ns for file in written} == written
    assert len(list(run.glob("evaluation/*/predicted-*"))) == len(written) + 3 * 2  # test and dev


def test_test_sentences_that_stand_in_train_are_reported(evaluated, tmp_path, capsys):
    run = copy_run(evaluated[0], tmp_path)
    test = write_corpus(tmp_path / "leaky.jsonl", example("test")[:5] + example("train")[:2])
    test.write_text(test.read_text() + "{broken\n")
    assert main(["evaluate", str(run), "--test", str(test), "--seeds", "1", "--skip-invalid"]) == 0
    printed = capsys.readouterr()
    assert "7 test sentences (2 also in train)" in printed.out
    assert "2 test sentences also stand in the train data" in printed.err


@pytest.mark.parametrize("arm", [None, "silver", "tagger"])
def test_the_saved_model_gives_the_reported_score_and_has_it_on_its_card(evaluated, arm):
    run, result = evaluated
    predicted = list(cnl_ray.predict(run, [list(sentence.tokens) for sentence in example("test")], arm=arm))
    reported = result["arms"][arm or result["best"]]
    assert metrics.score(example("test"), predicted)["micro_f1"] == reported["micro_f1_by_seed"][0]
    assert arm == "tagger" or any(sentence.nestings() for sentence in predicted)
    assert f"| {reported['micro_f1']:.1f} |" in (run / reported["model"] / "README.md").read_text()


def test_the_command_for_more_seeds_repeats_no_training(run, models, tmp_path):
    encoder = shutil.copytree(models / "roberta", tmp_path / "my encoder")
    own = {"model": str(encoder), "steps": 2, "learning_rate": 1e-5, "freeze_embeddings": True}
    own = {f"evaluation.{key}": value for key, value in own.items()}
    assert cnl_ray.evaluate(run, settings=own | {"evaluation.seeds": 1})["settings"] == own
    written = {file: file.stat().st_mtime_ns for file in run.glob("evaluation/*/predicted-*")}
    report = json.loads((run / "report.json").read_text())
    report["run"]["out"] = str(run)  # a copy
    assert main(shlex.split(next_step(report).command)[1:]) == 0
    assert {file: file.stat().st_mtime_ns for file in written} == written
    assert len(list(run.glob("evaluation/gold-*"))) == 3


def test_promptner_is_trained_for_each_arm_and_predicts(run):
    settings = {"evaluation.architecture": "promptner", "evaluation.seeds": 1, "evaluation.steps": 2}
    result = cnl_ray.evaluate(run, settings=settings)
    stored = json.loads((run / result["arms"]["gold"]["model"] / "recogniser.json").read_text())
    assert stored["architecture"] == result["architecture"] == "promptner"
    predicted = list(cnl_ray.predict(run, example("test"), arm="gold"))
    assert metrics.score(example("test"), predicted)["micro_f1"] == result["arms"]["gold"]["micro_f1"]


def test_predict_labels_plain_text(evaluated, tmp_path, capsys):
    (tmp_path / "text.txt").write_text("\n".join(" ".join(s.tokens) for s in example("test")[:10]))
    assert main(["predict", str(evaluated[0]), str(tmp_path / "text.txt")]) == 0
    labelled = [Sentence.from_row(json.loads(line)) for line in capsys.readouterr().out.splitlines()]
    assert len(labelled) == 10
    assert any(isinstance(entity, Entity) for sentence in labelled for entity in sentence.entities)


def test_predict_warns_of_a_model_that_the_data_has_outlived(evaluated, tmp_path, caplog):
    run = copy_run(evaluated[0], tmp_path)
    replace_silver(run, example("dev"))
    assert predict.choose(Location.parse(run), None).folders == [Location.parse(run / "models/tagger")]
    assert "its data changed" not in caplog.text
    cnl_ray.predict(run, [], arm="silver")
    assert "its data changed" in caplog.text


def test_the_keep_rate_is_searched_on_dev_and_silver_reselected(run):
    generated = {shard: shard.stat().st_mtime_ns for shard in run.glob("work/*/*.parquet")}
    settings = {"evaluation.seeds": 1, "evaluation.steps": 60, "evaluation.keep_rates": [0.2, 1.0]}
    result = cnl_ray.evaluate(run, settings=settings | {"evaluation.with_dev": True}, reselect=True)
    rates = result["keep_rate_search"]["rates"]
    assert [row["keep_rate"] for row in rates] == [0.2, 0.7, 1.0]
    best = max(rates, key=lambda row: row["micro_f1"])
    assert result["keep_rate_search"]["best"] == best["keep_rate"]
    assert len(rows(run / "silver")) == best["sentences"] == result["silver_sentences"]
    assert {shard: shard.stat().st_mtime_ns for shard in generated} == generated
    assert_whole(run)
    assert cnl_ray.augment(config=run / "config.toml", out=run)["evaluation"] == result
