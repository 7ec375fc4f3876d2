"""Exports of a stored run, and the way back from them. Neither needs Ray."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from pyarrow import fs

from cnl_ray import Entity, InputError, Sentence, formats
from cnl_ray.cli import main
from cnl_ray.config import DataSettings
from cnl_ray.files import Location
from cnl_ray.formats.containers.staging import staged
from cnl_ray.formats.origins import marks_of
from cnl_ray.inputs import survey
from cnl_ray.outputs import export as exporting
from cnl_ray.run import shards
from cnl_ray.run.folder import RunFolder, digest
from tests.formats.corpus import labelled, read, save
from tests.runs import contents

STORED = Path(__file__).resolve().parents[1] / "fixtures" / "version-1b" / "evaluated"
GOLD, DEV = (
    list(map(Sentence.from_row, shards.read_rows(Location.parse(STORED / "gold"), split))) for split in ("train", "dev")
)
FOR_PEOPLE = ("brat", "label-studio", "doccano", "prodigy")
READ_BACK = ("jsonl", "parquet", "datasets", "promptner", "mentions", "w2ner", "gliner", "spacy")


def silver(count):
    """Every third has no entity."""
    return [Sentence(("Ann", "left", f"w{n}", "."), (Entity(0, 1, "PER"),) * bool(n % 3)) for n in range(count)]


def exported(tmp_path, format, sentences):
    run = RunFolder(Location.parse(shutil.copytree(STORED, tmp_path / "run", dirs_exist_ok=True)))
    run.silver.delete()
    rows = (each.to_row() | {"id": f"silver-{n}"} for n, each in enumerate(sentences))
    shards.write_rows(rows, shards.SILVER, run.silver / "part-00000.parquet")
    exporting.export(run, run.recorded().settings.changed({"export": [format]}))
    return tmp_path / "run" / "export" / format


@pytest.mark.parametrize("format", formats.FORMATS)
def test_every_format_gets_train_and_dev(format, tmp_path):
    if format == "spacy":
        pytest.importorskip("spacy")
    folder, extra = exported(tmp_path, format, silver(100)), silver(100)
    names = [formats.default_name(format, split) for split in ("train", "dev")]
    train, dev = (
        read(folder / n)[0] for n in (["train.parquet", "validation.parquet"] if format == "datasets" else names)
    )
    assert labelled(dev) == labelled(DEV)
    if format in FOR_PEOPLE:
        assert sorted(labelled(train)) == sorted(labelled(GOLD + extra))
    else:
        assert (set(labelled(train[::2])), labelled(train[1::2])) == (set(labelled(GOLD)), labelled(extra))
    if format in READ_BACK:
        assert [marks_of(each)["origin"] for each in train] == ["gold", "silver"] * 100
    elif format == "brat":
        assert "Ann left w0." in (folder / "train" / "silver-00001.txt").read_text()
    elif format in (*FOR_PEOPLE, "germeval"):
        assert (folder / names[0]).read_text().count("\tsilver\n" if format == "germeval" else '"silver"') == 100


@pytest.mark.parametrize("held", [0, 1000])
@pytest.mark.parametrize("count", [1, 5, len(GOLD), 3 * len(GOLD), 100])
def test_the_smaller_half_is_repeated_evenly(count, held, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "_MOST_HELD", held)
    lines = (exported(tmp_path, "jsonl", silver(count)) / "train.jsonl").read_text().splitlines()
    for origin, size in (("gold", len(GOLD)), ("silver", count)):
        rows = [row for row in map(json.loads, lines) if row["origin"] == origin]
        times = Counter(row["id"] for row in rows).values()
        assert (len(rows), len(times)) == (max(count, len(GOLD)), size) and max(times) - min(times) <= 1
        assert sum(not row["repeat"] for row in rows) == size


def test_without_silver_it_is_gold_once(tmp_path):
    assert labelled(read(exported(tmp_path, "jsonl", []) / "train.jsonl")[0]) == labelled(GOLD)


def test_datasets_loads_the_folder_with_its_splits(tmp_path):
    folder = exported(tmp_path, "datasets", silver(100))
    loaded = pytest.importorskip("datasets").load_dataset(str(folder), cache_dir=str(tmp_path / "cache"))
    assert Counter(loaded["train"]["origin"]) == {"gold": 100, "silver": 100}
    assert len(loaded["validation"]) == len(DEV)


@pytest.mark.parametrize("format", READ_BACK)
def test_an_export_given_as_train_gives_back_its_gold(format, tmp_path, caplog):
    if format == "spacy":
        pytest.importorskip("spacy")
    folder = str(exported(tmp_path, format, silver(100)))
    inputs = survey(DataSettings(train=folder), 0)
    assert [labelled(inputs.sentences(split)) for split in ("train", "dev")] == [labelled(GOLD), labelled(DEV)]
    assert caplog.text.count(f"100 silver sentences and {100 - len(GOLD)} repeats are left out") == 1
    trusted = survey(DataSettings(train=folder, format="trust=yes"), 0)
    assert sorted(labelled(trusted.sentences("train"))) == sorted(labelled(GOLD + silver(100)))


@pytest.mark.parametrize("format", ["bio", "germeval", "three-line"])
def test_an_export_without_marks_is_refused_as_train(format, tmp_path):
    folder = exported(tmp_path, format, silver(30))
    for path in (folder, *folder.glob("train*")):
        with pytest.raises(InputError, match="silver cannot be told from gold"):
            survey(DataSettings(train=str(path)), 0)
    assert survey(DataSettings(train=str(folder), format="trust=yes"), 0).train_sentences == 2 * max(len(GOLD), 30)


def test_evaluating_leaves_an_older_export_as_it_is(tmp_path):
    folder = exported(tmp_path, "jsonl", silver(3))
    run = RunFolder(Location.parse(tmp_path / "run"))
    run.save_manifest("silver", digest=digest(run.silver))
    run.save_manifest("export", digest=digest(run.export))
    (folder / "dev.jsonl").unlink()
    exporting.follow_silver(run, run.recorded().settings.changed({"export": ["jsonl"]}))
    assert not (folder / "dev.jsonl").exists()


def test_a_folder_is_uploaded_with_its_subfolders(tmp_path, monkeypatch):
    store = fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())
    monkeypatch.setattr("cnl_ray.files._open", lambda uri: (store, uri.removeprefix("s3://")))
    with staged("s3://bucket/model", False, bool) as folder:
        (folder / "adapter").mkdir(parents=True)
        for name in ("a", "adapter/b"):
            (folder / name).write_text(name)
    assert contents(tmp_path / "bucket") == {"model/a": b"a", "model/adapter/b": b"adapter/b"}


def test_a_corpus_with_an_origin_of_its_own_is_read_whole(tmp_path):
    path = save(tmp_path / "mine.jsonl", [each.to_row() | {"origin": "silver"} for each in GOLD])
    assert list(survey(DataSettings(train=path), 0).training_file()) == GOLD


def test_convert_reads_a_run_s_gold(tmp_path, capsys):
    assert main(["convert", str(STORED / "gold"), str(tmp_path / "all.jsonl"), "--to", "jsonl"]) == 0
    printed = capsys.readouterr()
    assert "That joins train and dev" in printed.out and not printed.err
    assert read(tmp_path / "all.jsonl")[0] == DEV + GOLD
    assert main(["convert", str(STORED / "gold" / "train*"), str(tmp_path / "train.jsonl"), "--to", "jsonl"]) == 0
    assert read(tmp_path / "train.jsonl")[0] == GOLD and "joins" not in capsys.readouterr().out
    assert main(["convert", str(STORED / "gold"), str(tmp_path / "set"), "--to", "datasets"]) == 0
    assert read(tmp_path / "set" / "validation.parquet")[0] == DEV
