"""The same corpus as other editors, systems and spreadsheets save it."""

import csv
import gzip
import io
import json

import pytest

from cnl_ray import formats
from cnl_ray.core.errors import InputError
from tests.formats.corpus import CORPUS, export, labelled, read, save

TEXT_FORMATS = [format for format in formats.FORMATS if format not in ("parquet", "datasets", "spacy")]
SAVINGS = {
    "utf-8 mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without mark": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last line end": lambda text: text.rstrip("\n"),
    "blank lines below": lambda text: text + "\n \n\n",
    "gzip": lambda text: gzip.compress(text.encode()),
}


def resave(path, change):
    for file in [*path.glob("*.ann"), *path.glob("*.txt")] if path.is_dir() else [path]:
        save(file, change(file.read_text(encoding="utf-8")))
    return path


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_encodings_and_line_ends_change_nothing(format, saving, tmp_path):
    assert labelled(read(resave(export(CORPUS, tmp_path, format), SAVINGS[saving]))[0]) == labelled(CORPUS)


@pytest.mark.parametrize("format", [format for format in TEXT_FORMATS if format != "promptner"])
def test_a_legacy_encoding_is_named_as_the_cause(format, tmp_path):
    path = resave(export(CORPUS, tmp_path, format), lambda text: text.encode("cp1252"))
    with pytest.raises(InputError, match="save the file as UTF-8"):
        read(path)


@pytest.mark.parametrize("format", ["bio", "germeval"])
@pytest.mark.parametrize(
    "options",
    [
        {"delimiter": ","},
        {"delimiter": ";"},
        {"delimiter": "|"},
        {"delimiter": "\t"},
        {"delimiter": "\t", "quoting": csv.QUOTE_ALL},
        {"delimiter": ",", "lineterminator": "\r\r\n"},
    ],
    ids=str,
)
@pytest.mark.parametrize("header", [[], ["Token", "Outer", "Inner"]], ids=["bare", "header"])
def test_columns_saved_by_a_spreadsheet(format, options, header, tmp_path):
    lines = export(CORPUS, tmp_path, format).read_text(encoding="utf-8").splitlines()
    rows = [line.split("\t") if line else ["", "", ""] for line in lines]
    if header:
        rows.insert(0, ["No", *header] if format == "germeval" else header)
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    found, warnings = read(save(tmp_path / "sheet.csv", text.getvalue()))
    assert (labelled(found), warnings) == (labelled(CORPUS), {})


@pytest.mark.parametrize(
    "layout",
    [
        lambda rows: json.dumps(rows),
        lambda rows: json.dumps(rows, indent=2),
        lambda rows: "\n".join(json.dumps(row, indent=2) for row in rows),
        lambda rows: "".join("\ufeff" + json.dumps(row) + "\n\n" for row in rows),
        lambda rows: json.dumps(json.loads(json.dumps(rows), parse_int=float)),
        lambda rows: json.dumps(json.loads(json.dumps(rows), parse_int=str)),
    ],
    ids=["array", "indented array", "indented records", "joined files", "12.0", "numbers as text"],
)
def test_json_layouts(layout, tmp_path):
    corpus = CORPUS * 200  # longer than the reader's window
    assert read(save(tmp_path / "a.json", layout([s.to_row() for s in corpus]))) == (corpus, {})
