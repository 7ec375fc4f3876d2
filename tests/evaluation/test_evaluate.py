"""Did it help? Silver shards are replaced here by data whose worth is known."""

import json
import math
import random
import shlex
import shutil

import pyarrow.parquet as pq
import pytest

import cnl_ray
from cnl_ray import Entity, Sentence, formats
from cnl_ray.cli import main
from cnl_ray.commands import predict
from cnl_ray.core import metrics
from cnl_ray.evaluation.held_out import LeakFilter, read_test, untouched_by
from cnl_ray.files import Location
from cnl_ray.report.next_step import next_step
from cnl_ray.run.folder import RunFolder
from tests.runs import assert_whole, copy_run, cut, distinct_in_export, recorded, rows, steps_run
from tests.tiny import example, write_corpus


def replace_silver(run, sentences):
    shutil.rmtree(run / "silver")
    formats.write(sentences, str(run / "silver" / "edited.parquet"), "parquet")


def of_another_domain(count, seed):
    """Nestings that the gold corpus has nothing like, among words drawn at random."""
    rng, filler = random.Random(seed), "and or but so yet then when while as if".split()  # noqa: SIM905
    for number in range(count):
        before, inner = rng.choices(filler, k=rng.randint(3, 7)), rng.choice(["7", "8", "9"])
        entities = (Entity(len(before), len(before) + 2, "FAC"), Entity(len(before) + 1, len(before) + 2, "LOC"))
        yield Sentence([*before, "#", inner, *rng.choices(filler, k=5)], entities, doc_id=f"{seed}-{number // 10}")


TEST = [*example("test"), *of_another_domain(100, "test")]
EXTRA = list(LeakFilter(TEST)(of_another_domain(60, "silver")))


def reworded(sentence):
    """The same labels in a near copy."""
    return Sentence([*sentence.tokens, "then"], sentence.entities)


def scrambled(sentence, rng):
    return Sentence(rng.sample(sentence.tokens, len(sentence.tokens)), sentence.entities)


@pytest.fixture(scope="module")
def evaluated(finished, tmp_path_factory):
    """A run whose silver is true extra gold of a domain that only the test set has, and four leaks."""
    run = copy_run(finished, tmp_path_factory.mktemp("evaluated"))
    replace_silver(run, [*EXTRA, TEST[0], *map(reworded, TEST[1:4])])
    return run, cnl_ray.evaluate(run, write_corpus(run.parent / "test.jsonl", [*TEST, *example("train")[:2]]))


def test_true_extra_gold_helps(evaluated):
    run, result = evaluated
    assert result["verdict"] == "helps"
    assert 0 < result["interval"][0] < result["difference"] < result["interval"][1]
    margin = math.hypot(*result["comparisons"][0]["margins"].values())
    assert result["difference"] + margin == pytest.approx(result["interval"][1])
    assert result["silver_sentences"] == len(EXTRA)
    assert list(result["arms"]) == ["gold", "silver", "mention_replacement", "tagger"]
    assert result["comparisons"][-1]["baseline"] == "tagger"
    counts = ("test_sentences", "test_in_train", "silver_left_out", "test_in_silver", "test_near_silver")
    assert [result[key] for key in counts] == [len(TEST), 2, 4, 1, 4]
    trained_on = [{tuple(row["tokens"]) for row in pq.read_table(f).to_pylist()} for f in run.glob("evaluation/data/*")]
    assert {each.tokens for each in EXTRA} in trained_on
    assert not any(reworded(TEST[1]).tokens in data for data in trained_on)
    assert result["arms"][result["best"]]["dev_micro_f1"] == max(arm["dev_micro_f1"] for arm in result["arms"].values())
    by_seed = list(zip(*(arm["micro_f1_by_seed"] for arm in list(result["arms"].values())[:3]), strict=True))
    assert len(set(by_seed)) == len(by_seed) == 3  # within one arm, two seeds can tie
    assert json.loads((run / "report.json").read_text())["evaluation"] == result
    assert f"{result['arms']['silver']['micro_f1']:.1f}" in (run / "report.html").read_text()


def test_scrambled_silver_is_no_help_and_finished_arms_are_kept(evaluated, tmp_path, capsys):
    run, rng = copy_run(evaluated[0], tmp_path), random.Random(0)
    written = {file: file.stat().st_mtime_ns for file in run.glob("evaluation/*/predicted-*")}
    replace_silver(run, [scrambled(sentence, rng) for sentence in example("train") * 3])
    for file in run.glob("evaluation/tagger-*/predicted-*"):
        del written[file]
        file.unlink()
    assert main(["evaluate", str(run), "--json", "--test", evaluated[1]["test"]]) == 0
    assert json.loads((printed := capsys.readouterr()).out)["verdict"] != "helps"
    assert {file: file.stat().st_mtime_ns for file in written} == written
    assert len(list(run.glob("evaluation/*/predicted-*"))) == len(written) + 4 * 2  # test and dev
    assert " 3/3 models" in printed.err  # the tagger only labels


def test_test_sentences_that_stand_in_train_are_reported(evaluated, tmp_path, capsys):
    run = copy_run(evaluated[0], tmp_path)
    test = write_corpus(tmp_path / "leaky.jsonl", example("test")[:5] + example("train")[:2])
    test.write_text(test.read_text() + "{broken\n")
    assert main(["evaluate", str(run), "--test", str(test), "--seeds", "1", "--skip-invalid"]) == 0
    printed = capsys.readouterr()
    assert "5 test sentences" in printed.out
    assert "A verdict needs 3 seeds, and this evaluation has 1." in printed.out
    assert "Next: evaluate with more seeds. cnl-ray evaluate" in printed.out
    assert "Left out: 2 test sentences that stand in train, and 4 silver sentences" in printed.out


def test_the_test_file_is_scored_as_it_is_now_or_the_copy_is_named(finished, tmp_path, caplog):
    run, data = RunFolder(Location.parse(finished)), recorded(finished).data
    moved = data.model_copy(update={"test": str(tmp_path / "test.jsonl")})
    assert read_test(run, None, moved, None) == (str(run.test), example("test"))
    assert f"its copy in {run.test} is scored" in caplog.text
    write_corpus(tmp_path / "test.jsonl", example("test")[:7])
    assert read_test(run, None, moved, None) == (moved.test, example("test")[:7])


def test_a_test_sentence_is_not_scored_where_its_labels_were_learnt_in_any_form():
    short, long = Sentence(["Oh", "Lima"]), Sentence([f"w{place}" for place in range(30)])
    test = [short, *example("test")[:3], long, short]
    learnt = [Sentence(["oh", ",", "LIMA"]), reworded(test[2]), Sentence(long.tokens[8:20]), example("train")[0]]
    assert untouched_by(test, learnt) == [test[1], test[3]]


def test_silver_that_is_all_test_gets_no_verdict(run):
    replace_silver(run, map(reworded, example("test")))
    with pytest.raises(cnl_ray.InputError, match="holds no sentence, copies of test aside"):
        cnl_ray.evaluate(run)


@pytest.mark.parametrize("arm", [None, "silver", "tagger"])
def test_the_saved_model_gives_the_reported_score_and_has_it_on_its_card(evaluated, arm):
    run, result = evaluated
    predicted = list(cnl_ray.predict(run, [list(sentence.tokens) for sentence in TEST], arm=arm))
    reported = result["arms"][arm or result["best"]]
    assert metrics.score(TEST, predicted)["micro_f1"] == reported["micro_f1_by_seed"][0]
    on_dev = list(cnl_ray.predict(run, example("dev"), arm=arm))
    assert metrics.score(example("dev"), on_dev)["micro_f1"] == reported["dev_micro_f1"]
    assert arm == "tagger" or any(sentence.nestings() for sentence in predicted)
    assert f"| {reported['micro_f1']:.1f} |" in (run / reported["model"] / "README.md").read_text()


@pytest.mark.slow
def test_the_command_for_more_seeds_repeats_no_training(run, models, tmp_path):
    encoder = shutil.copytree(models / "roberta", tmp_path / "my encoder")
    own = {"model": str(encoder), "steps": 2, "learning_rate": 1e-5, "freeze_embeddings": True}
    own = {f"evaluation.{key}": value for key, value in own.items()}
    assert cnl_ray.evaluate(run, settings=own | {"evaluation.seeds": 1})["settings"] == own
    written = {file: file.stat().st_mtime_ns for file in run.glob("evaluation/*/predicted-*")}
    report = json.loads((run / "report.json").read_text())
    assert main(shlex.split(next_step(report).command)[1:]) == 0
    assert {file: file.stat().st_mtime_ns for file in written} == written
    assert len(list(run.glob("evaluation/gold-*"))) == 3

    cut(weights := run / report["evaluation"]["arms"]["gold"]["model"] / "model.safetensors")
    with pytest.raises(cnl_ray.InputError, match=r"model\.safetensors: is damaged.*`cnl-ray evaluate` again"):
        cnl_ray.predict(run, [], arm="gold")
    cnl_ray.evaluate(run, settings=own | {"evaluation.seeds": 1})
    assert weights.exists() and list(cnl_ray.predict(run, [["Ann"]], arm="gold"))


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


def test_predict_takes_no_arm_that_its_data_has_outlived(evaluated, tmp_path):
    run = copy_run(evaluated[0], tmp_path)
    replace_silver(run, example("dev"))
    assert predict.choose(Location.parse(run), None).folders == [Location.parse(run / "models/tagger")]
    assert predict.choose(Location.parse(run), "gold")
    with pytest.raises(cnl_ray.InputError, match="its data changed after the arm 'silver'"):
        cnl_ray.predict(run, [], arm="silver")
    RunFolder(Location.parse(run)).save_manifest("gold", fingerprint="another")
    with pytest.raises(cnl_ray.InputError, match="its data changed after the arm 'gold'"):
        cnl_ray.predict(run, [], arm="gold")


def test_a_folder_to_share_lists_no_word_of_the_corpus(evaluated):
    names = {word for s in example("train") for entity in s.entities for word in s.words(entity) if word.istitle()}
    for arm in evaluated[1]["arms"].values():
        profile = (evaluated[0] / arm["model"] / "profile.json").read_text()
        assert not [name for name in names if f'"{name}"' in profile]
        assert predict.splitter_of(str(evaluated[0] / arm["model"])).split("Ann's dog.") == ["Ann", "'s", "dog", "."]


@pytest.mark.slow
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
    assert result["best"] == "tagger"  # dev was trained on, and test must not choose
    assert distinct_in_export(run) == 80 + best["sentences"]
    report = cnl_ray.augment(out=run)
    assert (report["evaluation"], steps_run(report)) == (result, [])
