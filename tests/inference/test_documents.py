"""`predict --to documents` keeps every record as it is."""

import csv
import datetime
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cnl_ray
from cnl_ray import formats
from cnl_ray.cli import main
from tests.tiny import example

GOLD = [sentence for sentence in example("train") if sentence.entities][:3]
PLAIN = [" ".join(sentence.tokens) for sentence in GOLD]
TEXTS = [f"  😀 {PLAIN[0]}\r\n\r\n{PLAIN[1]}\u2028", "", " " + PLAIN[2], " " + PLAIN[2], "[1]"]


@pytest.fixture
def labelled(shipped, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert main(["predict", str(shipped), *arguments, "--to", "documents"]) == status
        run.printed = capsys.readouterr()
        return None if "--out" in arguments else list(map(json.loads, run.printed.out.splitlines()))

    return run


@pytest.fixture(scope="module")
def entities(shipped):
    model = cnl_ray.load(shipped)
    assert model(TEXTS[0])
    return lambda text: [dict(zip(("start", "end", "type", "text"), each, strict=False)) for each in model(text)]


def write_lines(records, name="in.jsonl"):
    Path(name).write_text("".join(json.dumps(record) + "\r\n" for record in records), "utf-8-sig")
    return name


def test_json_records_keep_their_fields_and_order(labelled, entities):
    records = [{"id": 7, "text": text, "meta": {"tags": [1.5, None, "\ud83d"]}, "label": "x"} for text in TEXTS]
    assert labelled(write_lines(records)) == [record | {"entities": entities(record["text"])} for record in records]


def test_a_sheet_keeps_its_names_and_cells(labelled, entities):
    rows = [
        {"ID": f"00{at}" * bool(text), "Text": text, "Notes": "[1, 2]" * bool(text)} for at, text in enumerate(TEXTS)
    ]
    with Path("in.csv").open("w", newline="", encoding="utf-8-sig") as file:
        (writer := csv.DictWriter(file, rows[0])).writeheader()
        writer.writerows(rows)
    assert labelled("in.csv") == [row | {"text": row["Text"], "entities": entities(row["Text"])} for row in rows]


def test_a_named_field_of_parquet_and_values_that_json_lacks(labelled, entities):
    pq.write_table(pa.table({"note": [PLAIN[0]], "day": [datetime.date(2020, 1, 2)], "raw": [b"\xff"]}), "in.parquet")
    expected = {"note": PLAIN[0], "day": "2020-01-02", "raw": "/w==", "text": PLAIN[0], "entities": entities(PLAIN[0])}
    assert labelled("in.parquet", "--format", "text=note") == [expected]


def test_a_records_sentences_are_its_text(labelled, entities):
    (record,) = labelled(write_lines([{"sentences": PLAIN}]))
    assert record["entities"] == entities("\n".join(PLAIN)) != []


def test_each_line_of_text_is_a_record(labelled, entities):
    Path("in.txt").write_bytes("\r\n".join(lines := [PLAIN[0], "", "  " + PLAIN[1]]).encode())
    expected = [{"id": f"in.txt:{n}", "text": line, "entities": entities(line)} for n, line in enumerate(lines, 1)]
    assert labelled("in.txt") == expected


@pytest.mark.parametrize("format", ["jsonl", "bio"])
def test_tokens_are_kept_and_joined_into_a_text(labelled, entities, format):
    formats.write(GOLD, "corpus", format)
    found = [(record["tokens"], record["text"], record["entities"]) for record in labelled("corpus")]
    assert found == [(text.split(), text, entities(text)) for text in PLAIN]
    assert ("'entities' are replaced" in labelled.printed.err) == (format == "jsonl")


def test_a_bad_record_stops_it_or_keeps_its_line(labelled):
    write_lines([{"text": PLAIN[0]}, {"n": 2}, {"text": None}, {"text": 4}])
    labelled("in.jsonl", "--out", "out.jsonl", status=2)
    assert "in.jsonl:2: a record with the keys ['n'] has no 'text'" in labelled.printed.err
    assert not Path("out.jsonl").exists()
    labelled("in.jsonl", "--out", "out.jsonl", "--skip-invalid", "--probabilities")
    first, *rest = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert 0 < first["entities"][0]["probability"] <= 1
    assert rest == [
        {"n": 2, "text": None, "entities": None},
        {"text": None, "entities": []},
        {"text": 4, "entities": None},
    ]
    labelled("in.jsonl", "--out", "out.jsonl", "--skip-invalid", status=2)
    assert "exists already" in labelled.printed.err
