import json
import os
import subprocess
import sys

import pytest

from cnl_ray.cli import main
from tests.formats.corpus import CORPUS, labelled, read, save, sentence

GOOD = [s.to_row() for s in CORPUS]
BAD = [GOOD[0], sentence("a", (0, 5, "X"), (3, 2, "Y")).to_row(), GOOD[2], {"tokens": ["a"]}]


def test_check_describes_the_corpus_and_what_is_left_out(tmp_path, capsys):
    extra = [sentence(" ".join(["word"] * 600), (0, 1, "PER")), sentence("a b c", (0, 2, "PER"), (1, 3, "LOC"))]
    path = save(tmp_path / "a.jsonl", GOOD + [s.to_row() for s in extra])
    assert main(["check", path, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [result[key] for key in ("sentences", "entities", "nested_entities", "max_depth", "usable")] == [
        5,
        9,
        4,
        2,
        2,
    ]
    assert result["left_out"] == {"no_entities": 1, "too_long": 1, "crossing_spans": 1}
    assert main(["check", path]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"Sentences 5", "Outside \\ inside LOC", "FAC 1", "left out: more than 128 tokens 1"} <= set(lines)


def test_check_lists_every_problem_with_its_line(tmp_path, capsys):
    path = save(tmp_path / "a.jsonl", BAD)
    assert main(["check", path, "--json"]) == 2
    out, err = capsys.readouterr()
    assert [fault["line"] for fault in json.loads(out)["problems"]["invalid"]] == [2, 2, 4]
    assert err.count(f"error: {path}:2: ") == 2
    assert main(["check", path, "--skip-invalid"]) == 0
    assert f"warning: {path}:4: " in capsys.readouterr().err


def test_convert_stops_at_a_bad_record_unless_told_to_skip(tmp_path, capsys):
    command = ["convert", save(tmp_path / "a.jsonl", BAD), str(tmp_path / "out.tsv"), "--to", "bioes"]
    assert main(command) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["a.jsonl"]
    assert main([*command, "--skip-invalid"]) == 0
    assert "Invalid records skipped: 2." in capsys.readouterr().out
    assert labelled(read(tmp_path / "out.tsv")[0]) == labelled(CORPUS[::2])
    assert main([*command, "--skip-invalid"]) == 2
    assert main([*command, "--skip-invalid", "--overwrite"]) == 0
    assert main([*command[:-1], "xml"]) == 2
    assert "unknown format 'xml'; choose one of jsonl" in capsys.readouterr().err


def test_check_loads_no_heavy_library_and_survives_an_ascii_terminal(tmp_path):
    path = save(tmp_path / "a.jsonl", [{"text": "她在上海。", "label": [[2, 4, "地名"]]}])
    code = (
        "import sys; from cnl_ray.cli import main; assert main(['check', sys.argv[1]]) == 0;"
        "print({'torch', 'ray', 'spacy', 'transformers', 'pandas'} & set(sys.modules))"
    )
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, env=environment)
    assert done.stdout.endswith("set()\n"), done.stderr


def test_check_says_how_it_read_each_of_several_paths(tmp_path, capsys):
    paths = [save(tmp_path / "a.tsv", "1\tin\tO\n2\tRiga\tB-LOC\n"), save(tmp_path / "b.jsonl", GOOD[1:])]
    assert main(["check", *paths]) == 0
    out = capsys.readouterr().out
    assert f"{paths[0]} was read as columns split at '\\t': tokens=2, tags=3\n  in | Riga  →  [Riga] LOC\n" in out
    assert f"{paths[1]} was read as jsonl records: 'tokens' with spans of tokens in 'entities'\n  Mayor | of" in out
    assert "Sentences 3" in " ".join(out.split())


@pytest.mark.parametrize(("role", "entities"), [("unlabelled", 0), ("names", 1)])
def test_check_reads_as_the_job_would(role, entities, tmp_path, capsys):
    assert main(["check", save(tmp_path / "a.csv", "type,text\nLOC,São Paulo\n"), "--as", role, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["tokens"], result["entities"]) == (2, entities)


def test_a_warning_that_repeats_is_shown_once(tmp_path, capsys):
    rows = [{"tokens": [f"w{n}"], "entities": [[0, 1, f"T{n}"]] * 2} for n in range(50)]
    path = save(tmp_path / "a.jsonl", [*rows, {"tokens": ["a", ""], "entities": []}])
    assert main(["check", path]) == 0
    twice, empty = capsys.readouterr().err.splitlines()
    assert twice.endswith(f"listed twice; it counts once. (50 times; first at {path}:1, {path}:2, {path}:3)")
    assert empty == f"warning: {path}:51: empty tokens are dropped, and the offsets moved to match."


@pytest.mark.parametrize(
    ("corpus", "forecast"),
    [
        ([sentence("in Riga", (1, 2, f"T{n}")) for n in range(1300)], "1,300 entity types, and the limit is 1,000"),
        (CORPUS[1:2], "refuse this as --train: no sentence is usable"),
        ([sentence(f"in {name}", (1, 2, "LOC"), doc_id="d") for name in "AB"], "without --dev: its sources are one"),
        (
            [sentence(f"in R{n}", (1, 2, "LOC")) for n in range(200)],
            "about 20 of them become the dev set, which leaves",
        ),
    ],
)
def test_check_says_what_augment_will_do(corpus, forecast, tmp_path, capsys):
    path = save(tmp_path / "a.jsonl", [s.to_row() for s in corpus])
    assert main(["check", path]) == 0
    assert forecast in capsys.readouterr().out.splitlines()[-1]
    assert main(["check", path, "--as", "unlabelled"]) == 0
    assert "augment" not in capsys.readouterr().out.replace(path, "")
