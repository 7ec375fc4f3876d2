import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnl_ray import formats
from cnl_ray.core.sentence import Entity, Sentence
from tests.formats.corpus import CORPUS, export, labelled, quoted, read, sentence

AWKWARD = [
    "<mask>",
    "𠮷田",
    "\u200b",
    "New York",
    "#",
    '"',
    "O",
    "B-PER",
    "1",
    "2",
    "1,5",
    ",",
    ".",
    "北",
    "京",
    "。",
    "|",
    "{",
]
WORDS = st.sampled_from(AWKWARD) | st.text(st.characters(categories=["L", "M", "N", "P", "S"]), min_size=1, max_size=5)


@st.composite
def sentences(draw):
    tokens = draw(st.lists(WORDS, min_size=1, max_size=8))
    edges = st.lists(st.integers(0, len(tokens)), min_size=2, max_size=2, unique=True).map(sorted)
    spans = draw(st.lists(st.tuples(edges, st.sampled_from(["PER", "cell_type", "B-x", "地名", "O"])), max_size=4))
    doc_id = draw(st.sampled_from([None, "a", "A", "../b"]))
    return Sentence(tokens, [Entity(*span, label) for span, label in spans], doc_id=doc_id)


@pytest.mark.parametrize("format", formats.FORMATS)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(corpus=st.lists(sentences(), min_size=1, max_size=4))
def test_writing_and_reading_back_keeps_every_entity(format, corpus):
    with tempfile.TemporaryDirectory() as folder:
        back, _ = read(export(corpus, Path(folder), format), format)
    assert quoted(back) == quoted(corpus)
    if format == "brat":  # it gathers each document's sentences
        assert sorted(labelled(back)) == sorted(labelled(corpus))
    elif format != "three-line":
        assert labelled(back) == labelled(corpus)


@pytest.mark.parametrize("format", formats.FORMATS)
def test_every_export_is_recognised_without_warnings(format, tmp_path):
    path = export(CORPUS, tmp_path, format)
    back, warnings = read(path)
    assert labelled(back) == labelled(CORPUS)
    assert warnings == {}
    assert read(tmp_path) == (back, {})  # the files written beside it are no corpus
    if path.is_file():
        assert labelled(read(path.rename(tmp_path / "no-suffix"))[0]) == labelled(CORPUS)


@pytest.mark.parametrize("format", formats.FORMATS)
def test_an_incomplete_mark_is_kept_or_its_loss_is_told(format, tmp_path, caplog):
    (back,), _ = read(export([sentence("Left lung", (1, 2, "A"), incomplete=True)], tmp_path, format))
    assert back.incomplete == (format in ("jsonl", "parquet", "datasets"))
    assert ("'incomplete' mark" in caplog.text) != back.incomplete


@pytest.mark.parametrize(
    "format", ["jsonl", "parquet", "promptner", "mentions", "label-studio", "doccano", "prodigy", "spacy"]
)
def test_ids_come_back(format, tmp_path):
    (back,), _ = read(export([sentence("Mia left . Tom came .", (0, 1, "PER"), id="s7", doc_id="d")], tmp_path, format))
    assert (back.id, back.doc_id) == ("s7", "d")


@pytest.mark.parametrize("format", formats.FORMATS)
def test_what_a_format_changes_it_says(format, tmp_path, caplog):
    odd = Sentence(["a\tb", "c\nd", " ", "-DOCSTART-", "e"], [Entity(0, 2, "x y|B-z"), Entity(2, 3, "blank")])
    back, _ = read(export([*CORPUS, odd], tmp_path, format))
    told = f"in the {format} format" in caplog.text
    assert told != (labelled(back) == labelled([*CORPUS, odd]))
    assert len(quoted(back)) >= len(quoted(CORPUS)) + 1


@pytest.mark.parametrize(
    ("tokens", "text"),
    [
        ("Mia 's boat ( a ketch ) did n't sink , \" luckily \" .", "Mia's boat (a ketch) didn't sink, \"luckily\"."),
        ("Er sagte : „ Nein “ , und ging .", "Er sagte: „Nein“, und ging."),
        ("她 于 2020 年 去 了 上海 ， 买 了 书 。", "她于2020年去了上海，买了书。"),
        ("서울 은 크다 .", "서울 은 크다."),
    ],
)
def test_tokens_without_spacing_are_exported_as_natural_text(tokens, text, tmp_path):
    folder = export([sentence(tokens, (0, 1, "X"))], tmp_path, "brat")
    assert (folder / "sentences-00001.txt").read_text(encoding="utf-8") == text + "\n"
    assert quoted(read(folder)[0]) == [(tokens.split()[0], "X")]


@pytest.mark.parametrize("format", formats.FORMATS)
def test_two_batches_exported_apart_stay_apart(format, tmp_path):
    batches = {"first": CORPUS, "second": [sentence("Tom left Riga", (2, 3, "LOC")), CORPUS[1]]}
    for name, batch in batches.items():
        export(batch, tmp_path / name, format)
    back, warnings = read(tmp_path)
    assert (labelled(back), warnings) == (labelled(CORPUS + batches["second"]), {})
    assert back[0].id is None or back[0].id != back[3].id
    assert {s.doc_id for s in back} == {None}


def test_a_brat_text_that_was_edited_is_tokenised_anew(tmp_path):
    folder = export(CORPUS[:1], tmp_path, "brat")
    with (folder / "sentences-00001.txt").open("a") as file:
        file.write("One more.\n")
    back, warnings = read(folder)
    assert (back[1].tokens, quoted(back), warnings) == (("One", "more", "."), quoted(CORPUS[:1]), {"changed_text": 1})


ALIKE = ["माल", "मील", "地名", "人名", "A+B", "A|B", "A B", "A_B", "A|B-c", "A#B-c", "A_B-c", '<A&"B>']


@pytest.mark.parametrize("format", formats.FORMATS)
@pytest.mark.parametrize("labels", [ALIKE, ALIKE[::-1]])
def test_labels_stay_apart(format, labels, tmp_path):
    corpus = [sentence("in Riga", (1, 2, label)) for label in labels * 2]
    back = [s.entities[0].type for s in read(export(corpus, tmp_path, format))[0]]
    assert len(set(back)) == len(labels) and back == back[: len(labels)] * 2
    assert back == labels * 2 or format in ("bio", "iob1", "bioes", "germeval", "three-line")


def test_brat_gets_types_that_it_accepts_and_a_reviewer_may_use_any_of_them(tmp_path):
    for _ in range(2):
        formats.write([sentence("in Riga")], str(tmp_path / "out"), "brat", types_to_offer=ALIKE, overwrite=True)
    types = (tmp_path / "out/annotation.conf").read_text().split("\n\n")[0].splitlines()[1:]
    assert len(types) == len(ALIKE) and all(re.fullmatch("[a-zA-Z0-9_-]+", name) for name in types)
    assert " | माल\n" in (tmp_path / "out/visual.conf").read_text(encoding="utf-8")
    lines = (f"T{number}\t{name} 3 7\tRiga\n" for number, name in enumerate(types, 1))
    (tmp_path / "out/sentences-00001.ann").write_text("".join(lines))
    assert quoted(read(tmp_path / "out")[0]) == [("Riga", label) for label in sorted(ALIKE)]
