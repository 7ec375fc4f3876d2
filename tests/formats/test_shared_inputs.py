"""Awkward files and tools' dialects, each against what its folder's `expected.json` says of it."""

import json

import pytest

from cnl_ray.cli import main
from cnl_ray.core.sentence import Sentence
from tests.formats.corpus import quoted
from tests.shared_files import SHARED, shared


def expected(folder):
    path = SHARED / folder / "expected.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {"expected.json": {}}  # skips


def squeezed(text):
    return "".join(text.split())


FOLDERS = ("inputs", "dialects", "plausible")
CASES = {f"{folder}/{name}": want for folder in FOLDERS for name, want in expected(folder).items()}


@pytest.mark.parametrize("name", CASES)
def test_case(name, tmp_path, capsys):
    path, want, out = shared(name), CASES[name], tmp_path / "out.jsonl"
    code = main(["convert", str(path), str(out), "--to", "jsonl", "--as", want.get("as", "corpus")])
    told = capsys.readouterr().err
    if "refused_naming" in want:
        assert code == 2 and want["refused_naming"] in told
        return
    assert code == 0, told
    found = [Sentence.from_row(json.loads(line)) for line in out.read_bytes().splitlines()]
    if "sentences" in want:
        assert [squeezed("".join(s.tokens)) for s in found] == list(map(squeezed, want["sentences"]))
    else:
        assert quoted(found) == sorted((squeezed(text), kind) for text, kind in want["entities"])
    if "tokens" in want:
        assert sum(len(s.tokens) for s in found) == want["tokens"]
    if want.get("warns"):
        assert any(line.startswith("warning") and path.name in line for line in told.splitlines())
