"""Bad input gets exit code 2 and one message, and an existing run stays as it is."""

import json

import pytest
import ray

from cnl_ray.cli import main
from cnl_ray.files import Location
from cnl_ray.run.folder import RunFolder
from tests.runs import contents
from tests.tiny import EXAMPLE, as_arguments, example, tiny_settings, write_corpus

GOOD = {"tokens": ["Ann", "left"], "entities": [{"start": 0, "end": 1, "type": "PER"}]}
FILES = {
    "range.jsonl": [GOOD, GOOD | {"entities": [{"start": 1, "end": 7, "type": "PER"}]}],
    "plain.jsonl": [GOOD | {"entities": []}],
}


def refusal(capsys, *arguments):
    assert main(list(arguments)) == 2
    printed = capsys.readouterr()
    assert not printed.out
    assert "Traceback" not in printed.err
    assert printed.err.count("error: ") == 1
    return printed.err.partition("error: ")[2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data.train": "missing.jsonl"}, "missing.jsonl"),
        ({"data.train": "range.jsonl"}, "range.jsonl:2: entity 1–7 (PER) ends after"),
        ({"data.train": "plain.jsonl"}, "has an entity"),
        ({"data.test": str(EXAMPLE / "train.jsonl")}, "is given as train and as test"),
        ({"selection.keeprate": 0.5}, "Did you mean selection.keep_rate?"),
        ({"preset": "fast"}, "unknown preset 'fast'"),
        ({"scorer.model": "./nothing"}, "scorer.model = ./nothing: no such folder"),
        ({"scorer.model": "not a model"}, "scorer.model = not a model: no such model"),
        ({"resources.train_workers": 5000}, "the cluster has room for"),
        ({"resources.actors": 5000}, "the cluster has room for"),
        ({"generation.plain": 0, "generation.fused": 0}, "nothing to do"),
        ({"export": ["csv2"]}, "csv2"),
    ],
)
def test_bad_input_leaves_the_run_untouched(changes, message, run, models, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, records in FILES.items():
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
    before = contents(run)
    assert message in refusal(capsys, "augment", "--out", str(run), *as_arguments(tiny_settings(models) | changes))
    assert contents(run) == before


def test_a_run_is_not_replaced_for_want_of_an_argument(run, models, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    run = run.rename(tmp_path / "runs" / "train")
    config = run / "config.toml"
    config.write_text(config.read_text().replace(str(EXAMPLE), "/corpus"))
    write_corpus(tmp_path / "train.jsonl", example("test"))
    before = contents(run)
    assert "/corpus/train.jsonl: the run was given this as data.train" in refusal(capsys, "augment", "--out", str(run))
    assert "--unset data.dev" in refusal(capsys, "augment", "--train", "train.jsonl")
    for out in ([], ["--out", str(run)]):
        arguments = ["--train", "train.jsonl", "--unset", "data", *out]
        assert "holds a run on another corpus: train.jsonl has 0 of its 80" in refusal(capsys, "augment", *arguments)
    assert "data.train" in refusal(capsys, "augment", "--train", "", "--out", str(run))
    assert "Did you mean data.test?" in refusal(capsys, "augment", "--unset", "data.tset", "--out", str(run))
    assert contents(run) == before


@pytest.mark.parametrize(("key", "inside"), [("tagger.model", "models/tagger"), ("data.train", "export/jsonl")])
def test_input_inside_the_run_folder_is_refused(key, inside, run, models, capsys):
    arguments = as_arguments(tiny_settings(models) | {key: str(run / inside)})
    assert "lies in the run folder" in refusal(capsys, "augment", "--out", str(run), *arguments)


def test_a_bad_folder_is_refused_before_gpus_are_rented(models, tmp_path, capsys):
    (tmp_path / "thesis.tex").write_text("years of work")
    arguments = as_arguments(tiny_settings(models, resources__gpus=4096))
    assert "not a cnl-ray run" in refusal(capsys, "augment", "--out", str(tmp_path), *arguments)


def test_a_folder_that_is_no_run_is_refused(models, tmp_path, capsys):
    (tmp_path / "thesis.tex").write_text("years of work")
    assert "not a cnl-ray run" in refusal(
        capsys, "augment", "--out", str(tmp_path), *as_arguments(tiny_settings(models))
    )
    assert contents(tmp_path) == {"thesis.tex": b"years of work"}


def test_an_output_in_the_temporary_folder_of_ray_is_refused(models, capsys):
    out = f"{ray.get_runtime_context().get_temp_dir()}/out"
    assert "would be lost" in refusal(capsys, "augment", "--out", out, *as_arguments(tiny_settings(models)))


def test_evaluate_and_predict_say_what_is_missing(run, tmp_path, capsys):
    (tmp_path / "text.txt").write_text("Ann left.")
    assert "no cnl-ray run is there" in refusal(capsys, "evaluate", str(tmp_path / "nothing"))
    assert "missing.jsonl" in refusal(capsys, "evaluate", str(run), "--test", "missing.jsonl")
    assert "a setting of augment" in refusal(capsys, "evaluate", str(run), "--set", "seed=3")
    (run / "models/tagger/config.json").unlink()
    assert "tagger: the model is gone" in refusal(capsys, "predict", str(run), str(tmp_path / "text.txt"))
    RunFolder(Location.parse(run)).mark(complete=False)
    assert "is not finished" in refusal(capsys, "predict", str(run), str(tmp_path / "text.txt"))


def test_resources_that_another_job_holds_end_the_wait(run, models, capsys):
    group = ray.util.placement_group([{"CPU": ray.cluster_resources()["CPU"]}])
    try:
        assert group.wait(30)
        settings = tiny_settings(models, selection__keep_rate=0.5, resources__wait_seconds=1)
        assert main(["augment", "--out", str(run), *as_arguments(settings)]) == 1
    finally:
        ray.util.remove_placement_group(group)
    assert "did not come free in 1 s" in capsys.readouterr().err


def test_a_second_train_is_warned_of(capsys):
    with pytest.raises(SystemExit):
        main(["augment", "--train", "old.jsonl", "--train", "new.jsonl", "--help"])
    assert "--train is given twice" in capsys.readouterr().err
