"""`train` on a stored run."""

import json
import shlex
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import cnl_ray
from cnl_ray import Sentence, formats
from cnl_ray.cli import main
from cnl_ray.core import metrics
from cnl_ray.evaluation.held_out import LeakFilter
from cnl_ray.outputs import shipping
from cnl_ray.report.next_step import next_step
from cnl_ray.run.graphs import FLOAT, QUANTISED
from tests.runs import contents
from tests.tiny import as_arguments

STORED = Path(__file__).resolve().parents[1] / "fixtures" / "version-1" / "cpu"
OWN = {"evaluation.steps": 150, "evaluation.learning_rate": 1e-2, "evaluation.freeze_embeddings": False}


def split(name):
    return [Sentence.from_row(row) for shard in STORED.glob(name) for row in pq.read_table(shard).to_pylist()]


SILVER = list(LeakFilter(split("gold/dev-*") + split("work/test/*"))(split("silver/*")))


def when_trained(run):
    return {file: file.stat().st_mtime_ns for file in run.glob("evaluation/silver-*/model/*.safetensors")}


@pytest.fixture(scope="module")
def trained(local_ray, models, tmp_path_factory):
    """On XLM-R's kind, from silver with a copy of dev in it, and with no room for a loss by quantising."""
    run = shutil.copytree(STORED, tmp_path_factory.mktemp("trained") / "run")
    shutil.rmtree(run / "silver")
    formats.write(SILVER, str(run / "silver" / "clean.parquet"), "parquet")
    formats.write(split("gold/dev-*")[:1], str(run / "silver" / "added.parquet"), "parquet")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shipping, "MOST_LOSS", -100)
        patch.setattr(shipping, "MOST_DIFFERING", -1)
        return run, cnl_ray.train(run, run.parent / "model", model=models / "xlmr", settings=OWN)


def test_the_card_has_the_score_of_the_graph_that_is_used(trained):
    folder, result, dev = Path(trained[1]["out"]), trained[1], split("gold/dev-*")
    assert (result["graph"], (folder / QUANTISED).exists()) == (FLOAT, False)
    scores = metrics.score(dev, list(cnl_ray.predict(folder, dev)))
    assert scores == result["graphs"][FLOAT]["dev"] and scores["micro_f1"] > 10
    card = (folder / "README.md").read_text()
    assert f"| `{FLOAT}`, which is used | 0 | {scores['micro_f1']:.1f} |" in card
    assert f"on {len(dev)} dev sentences" in card and "was left out" in card


def test_it_learns_from_no_copy_of_dev(trained):
    run, result = trained
    assert (result["silver_left_out"], result["silver_sentences"]) == (1, len(SILVER))
    staged = [pq.read_table(file)["tokens"].to_pylist() for file in run.glob("evaluation/data/*")]
    assert [list(sentence.tokens) for sentence in SILVER] in staged


@pytest.mark.slow
def test_train_and_evaluate_share_their_arm(trained, models, tmp_path, capsys):
    run, out = shutil.copytree(trained[0], tmp_path / "run"), shutil.copytree(trained[1]["out"], tmp_path / "model")
    (run / "silver" / "added.parquet").unlink()
    before, settings = when_trained(run), OWN | {"evaluation.model": str(models / "xlmr")}
    evaluated = cnl_ray.evaluate(run, settings=settings)["arms"]["silver"]
    assert main(["train", str(run), "--out", str(out), "--overwrite", "--json", *as_arguments(settings)]) == 0
    assert json.loads(capsys.readouterr().out)["graphs"][FLOAT]["dev"]["micro_f1"] == evaluated["dev_micro_f1"]
    assert when_trained(run) == before != {}


@pytest.mark.slow
def test_it_ships_what_was_evaluated_and_learns_from_no_copy_of_that_test(trained, models, tmp_path):
    run, test = shutil.copytree(trained[0], tmp_path / "run"), str(tmp_path / "test.jsonl")
    (run / "silver" / "added.parquet").unlink()
    formats.write(SILVER[:2], test, "jsonl")
    settings = OWN | {"evaluation.model": str(models / "xlmr"), "evaluation.steps": 100, "evaluation.seeds": 1}
    evaluated, before = cnl_ray.evaluate(run, test, settings=settings), when_trained(run)
    report = json.loads((run / "report.json").read_text())
    report["evaluation"] |= {"verdict": "helps", "seeds": [0, 1, 2]}
    assert main(shlex.split(next_step(report).command.replace("MODEL", str(tmp_path / "model")))[1:]) == 0
    assert evaluated["silver_left_out"] >= 2 and when_trained(run) == before


def test_it_refuses_before_any_training_and_replaces_only_its_own(trained, tmp_path, capsys):
    run, model = trained[0], shutil.copytree(trained[1]["out"], tmp_path / "model")
    annotated = shutil.copytree(model, tmp_path / "annotated")
    (annotated / "notes.txt").write_text("mine")
    before = contents(tmp_path), contents(run)
    for options, cause in [
        (["--out", model], "exists already"),
        (["--out", annotated, "--overwrite"], "holds other files"),
        (["--out", run / "models", "--overwrite"], "holds other files"),
        (["--out", tmp_path / "new", "--set", "seed=1"], "is a setting of augment"),
        (["--out", tmp_path / "new", "--set", "evaluation.architecture=promptner"], "only the span head"),
        (["--out", tmp_path / "new", "--model", "./nothing"], "no such folder"),
    ]:
        assert main(["train", str(run), *map(str, options)]) == 2
        assert cause in capsys.readouterr().err
    assert (contents(tmp_path), contents(run)) == before
