"""A folder's files go to the splits that their names give."""

import logging
from pathlib import Path

import pytest

from cnl_ray import InputError
from cnl_ray.cli import main
from cnl_ray.config import DataSettings
from cnl_ray.corpus_files import corpora_of
from cnl_ray.inputs import survey
from tests.tiny import EXAMPLE, example, write_corpus


def split(folder, names, **given):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    data = DataSettings(**{"train": str(folder)} | {key: str(folder / path) for key, path in given.items()})
    return {
        name: sorted(str(Path(file).relative_to(folder)) for file in corpus.files)
        for name, corpus in corpora_of(data).items()
    }


@pytest.mark.parametrize(
    "names",
    [
        ("train.jsonl", "dev.jsonl", "test.jsonl"),
        ("Training/a.tsv", "valid/a.tsv", "TestSet/a.tsv"),
        ("eng.train", "eng.testa", "eng.testb"),
        ("train/blood_test.jsonl", "eval.jsonl", "test/training_camp.jsonl"),
        ("train.jsonl", "devel.jsonl.gz", "held-out.jsonl"),
        ("corpus.jsonl", "geniaDev.jsonl", "train/test-00000-of-00001.parquet"),
    ],
)
def test_each_split_goes_where_its_name_says(tmp_path, names):
    wanted = {name: [file] for name, file in zip(("train", "dev", "test"), names, strict=True)}
    assert split(tmp_path, names) == split(tmp_path, names, train="*") == wanted
    assert split(tmp_path, names, dev=".", test=".") == wanted


def test_titles_and_the_folders_own_name_name_no_split(tmp_path):
    names = ["a_train_ride.ann", "a_train_ride.txt", "contest.jsonl", "the_acid_test.ann", "the_acid_test.txt"]
    assert split(tmp_path / "test corpus", names) == {"train": names}


def test_among_many_documents_a_word_in_a_title_names_no_split(tmp_path, caplog):
    names = sorted([*(f"note_{n}.tsv" for n in range(12)), "blood_test_results.tsv", "psychiatric_evaluation.tsv"])
    assert split(tmp_path, names) == {"train": names}
    with caplog.at_level(logging.INFO):
        corpora_of(DataSettings(train=str(tmp_path)))["train"].announce("train")
    assert "blood_test_results.tsv and its like are documents of train" in caplog.text
    found = split(tmp_path, ["ward_train.tsv", "ward_test.tsv"])
    assert found == {"train": [*names, "ward_train.tsv"], "test": ["ward_test.tsv"]}


def test_a_copy_of_dev_is_refused_as_test_and_one_of_train_is_named_as_dev(tmp_path, caplog):
    train, copy = str(EXAMPLE / "train.jsonl"), str(write_corpus(tmp_path / "copy.jsonl", example("dev")))
    with pytest.raises(InputError, match=r"copy\.jsonl: every test sentence stands in dev"):
        survey(DataSettings(train=train, dev=str(EXAMPLE / "dev.jsonl"), test=copy), 0)
    assert "flatters" not in caplog.text
    survey(DataSettings(train=train, dev=train), 0)
    assert "train.jsonl: every dev sentence stands in train" in caplog.text


def test_a_file_that_is_given_wins_and_the_folders_is_not_trained_on(tmp_path):
    found = split(tmp_path, ["all/train.tsv", "all/test.tsv", "mine.tsv"], train="all", test="mine.tsv")
    assert found == {"train": ["all/train.tsv"], "test": ["mine.tsv"]}


def test_a_file_that_joins_two_splits_serves_only_where_train_is_missing(tmp_path):
    assert split(tmp_path, ["train_dev.tsv", "test.tsv"]) == {"train": ["train_dev.tsv"], "test": ["test.tsv"]}
    assert split(tmp_path, ["train.tsv", "devel.tsv"]) == {
        "train": ["train.tsv"],
        "dev": ["devel.tsv"],
        "test": ["test.tsv"],
    }


def test_a_folder_without_train_is_refused(tmp_path):
    with pytest.raises(InputError, match="named as dev and test, and none as train"):
        split(tmp_path, ["dev.tsv", "test.tsv"])


def test_train_is_refused_as_test_under_any_name(tmp_path):
    with pytest.raises(InputError, match=r"a\.tsv: is given as train and as test"):
        split(tmp_path, ["a.tsv", "b.tsv"], test="a.tsv")
    with pytest.raises(InputError, match=r"b\.tsv: is given as dev and as test"):
        split(tmp_path, [], train="a.tsv", dev="b.tsv", test="b.tsv")
    copy = write_corpus(tmp_path / "copy.jsonl", example("train"))
    with pytest.raises(InputError, match=r"copy\.jsonl: every test sentence stands in train"):
        survey(DataSettings(train=str(EXAMPLE / "train.jsonl"), test=str(copy)), 0)


def test_our_own_dataset_comes_back_in_its_splits(tmp_path, caplog, capsys):
    assert main(["convert", str(EXAMPLE / "*.jsonl"), str(tmp_path / "set"), "--to", "datasets"]) == 0
    assert main(["check", str(tmp_path / "set")]) == 0
    assert "augment takes no sources from the dev and test files" in capsys.readouterr().out
    with caplog.at_level(logging.INFO):
        inputs = survey(DataSettings(train=str(tmp_path / "set")), 0)
    for name in ("train", "dev", "test"):
        assert list(inputs.sentences(name)) == example(name)
        assert f"holds several splits; {name} is" in caplog.text
