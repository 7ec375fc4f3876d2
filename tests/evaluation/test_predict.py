"""`predict` and `suggest` on a stored run, which needs no Ray."""

import json
import shutil
from pathlib import Path

import pytest

from cnl_ray import formats
from cnl_ray.cli import main
from cnl_ray.files import Location
from cnl_ray.run import shards
from cnl_ray.run.profile import Profile
from cnl_ray.steps.text import _drafts

STORED = Path(__file__).resolve().parents[1] / "fixtures" / "version-1" / "cpu"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(STORED, tmp_path / "moved run")


def test_each_sentence_says_where_it_stood_and_a_bad_record_can_be_skipped(stored, capsys):
    Path("text.jsonl").write_text('{"text": "Ann left. Bob stayed."}\n{"text": null}\n{"id": "x", "tokens": ["Go"]}\n')
    assert main(["predict", str(stored), "text.jsonl"]) == 2
    assert main(["predict", str(stored), "text.jsonl", "--skip-invalid"]) == 0
    printed = capsys.readouterr()
    ids = [json.loads(line)["id"].rpartition("/")[2] for line in printed.out.splitlines()]
    assert ids == ["text.jsonl:1#1", "text.jsonl:1#2", "x"]
    assert "Skipped" in printed.err


def test_an_arm_that_a_folder_lacks_is_not_passed_over_in_silence(stored, capsys):
    Path("text.txt").write_text("Ann left.")
    assert main(["predict", str(stored / "models" / "tagger"), "text.txt", "--arm", "silver"]) == 0
    assert "--arm silver goes unused" in capsys.readouterr().err


def test_suggestions_keep_their_spacing_and_offer_every_type(stored, capsys):
    text, folder = "Mail bob@acme.com about AT&T.", Location.parse(stored / "work" / "text-label")
    Path("text.txt").write_text(text)
    (row,) = _drafts(100, list(formats.read_text("text.txt"))).to_pylist()
    folder.delete()
    shards.write_rows([row | {"doubt": 0.5}], shards.DRAFTS, folder / "train-00000.parquet")
    for out, format in (("next.json", "label-studio"), ("brat", "brat")):
        assert main(["suggest", str(stored), "--count", "1", "--out", out, "--to", format]) == 0
    assert json.loads(Path("next.json").read_text())[0]["data"]["text"] == text
    types = Profile.load(Location.parse(stored / "gold")).types
    assert len(types) > 1
    for settings in ("next_config.xml", "brat/annotation.conf"):
        assert all(name in Path(settings).read_text() for name in types)
    assert "cnl-ray convert" in capsys.readouterr().out


def test_the_advised_command_names_the_run_where_it_now_lies(stored, capsys):
    shutil.rmtree(stored / "work" / "text-label")
    assert main(["suggest", str(stored), "--count", "1", "--out", "next.jsonl"]) == 2
    assert f"--config '{stored}/config.toml'" in capsys.readouterr().err
