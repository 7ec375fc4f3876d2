import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cnl_ray import InputError, formats
from tests.formats.corpus import CORPUS, export, save

FIRST, SECOND = 'Mia said "no", twice.', "Tom left."
QUOTED = '"Mia said ""no"", twice."'
FILES = {
    "a.csv": f"ID,Text\n1,{QUOTED}\n2,{SECOND}\n",
    "semicolons.csv": f"sentence;year\n{FIRST};2020\n{SECOND};2021\n",
    "spaces.csv": f"id, text\n1, {QUOTED}\n2, {SECOND}\n",
    "one-column.csv": f"text\n{QUOTED}\n{SECOND}\n",
    "no-header.csv": f"{QUOTED}\n{SECOND}\n",
    "two-lines.csv": f'id,text\n1,"{QUOTED[1:-1]}\n{SECOND}"\n',
    "prose.csv": f"{FIRST}\n{SECOND}\n",
    "table.txt": f"id\ttext\n1\t{FIRST}\n2\t{SECOND}\n",
    "bare-quotes.tsv": f'note\ttext\n"So" he said\t{FIRST}\n"\t{SECOND}\n',
    "strings.json": json.dumps([FIRST, SECOND]),
    "strings.jsonl": [FIRST, SECOND],
    "content.jsonl": [{"content": FIRST}, {"content": SECOND}],
    "tasks.json": json.dumps([{"data": {"text": FIRST}}, {"data": {"text": SECOND}}]),
}


def texts(path, format=None):
    return [" ".join(sentence.tokens) for sentence in formats.read_text(str(path), format)]


@pytest.mark.parametrize("name", FILES)
def test_only_the_text_is_read(name, tmp_path):
    assert texts(save(tmp_path / name, FILES[name])) == ['Mia said " no " , twice .', "Tom left ."]


def test_parquet(tmp_path):
    pq.write_table(pa.table({"id": [1], "sentence": [SECOND]}), tmp_path / "a")
    assert texts(tmp_path / "a") == ["Tom left ."]


@pytest.mark.parametrize(
    ("name", "content", "format"),
    [
        ("a.csv", f"id,review\n1,{SECOND}\n", "text=review"),
        ("a.tsv", f"1\t{SECOND}\n", "text=2"),
        ("a.jsonl", [{"review": SECOND}], "text=review"),
    ],
)
def test_an_unknown_column_is_refused_until_it_is_named(name, content, format, tmp_path):
    path = save(tmp_path / name, content)
    with pytest.raises(InputError, match=f"{name}.*--format text="):
        texts(path)
    assert texts(path, format) == ["Tom left ."]
    with pytest.raises(InputError, match="'nowhere'"):
        texts(path, "text=nowhere")


@pytest.mark.parametrize(
    ("content", "message"),
    [("id,text\n1,So, no\n", "a.csv:2: 3 cells"), ('id,text\n1,a\n2,"So\n3,b\n', "a.csv:3: a quotation mark")],
)
def test_a_broken_table_is_refused(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        texts(save(tmp_path / "a.csv", content))


@pytest.mark.parametrize(
    "text",
    ["O João saiu\nO gato dorme\n", "Send e-mail now\nSend e-mail later\n", '["sic"] he wrote\n', "text\nmore\n"],
)
def test_prose_that_looks_like_data_stays_prose(text, tmp_path):
    assert "".join(texts(save(tmp_path / "a.txt", text))).replace(" ", "") == "".join(text.split())


@pytest.mark.parametrize("format", formats.FORMATS)
def test_a_corpus_gives_its_sentences_without_labels(format, tmp_path):
    found = list(formats.read_text(str(export(CORPUS, tmp_path, format))))
    assert ["".join(s.tokens) for s in found] == ["".join(s.tokens) for s in CORPUS]
    assert not any(s.entities for s in found)
