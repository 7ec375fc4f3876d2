"""Formats with character offsets."""

import json
import unicodedata

import pytest

from cnl_ray import formats
from cnl_ray.core.eligibility import left_out_reason
from cnl_ray.core.errors import InputError
from tests.formats.corpus import export, quoted, read, save


def brat(folder, text, annotations):
    save(folder / "a.txt", text)
    return save(folder / "a.ann", annotations)


def region(start, end, text, label):
    return {"type": "labels", "value": {"start": start, "end": end, "text": text, "labels": [label]}}


@pytest.mark.parametrize(
    ("text", "offsets", "cause"),
    [
        ("🎉🎉 to Graz", "8 12", "UTF-16 units"),
        ("ÄÖÜ to Graz", "10 14", "UTF-8 bytes"),
        ("a\r\nb\r\nc\nto Graz", "9 13", "CRLF line ends as one character"),
        ("a\nb\nto Graz", "9 13", "line ends as two characters"),
        ("🎉🎉\r\nto Graz", "8 12", "UTF-16 units and CRLF"),
        (unicodedata.normalize("NFD", "Ääh to Graz"), "7 11", "its accents as one"),
        ("\ufeffto Graz", "4 8", "byte-order mark"),
        ("to Graz", "3 6", "the end as inclusive"),
    ],
)
def test_offsets_are_repaired_when_one_reading_fits(text, offsets, cause, tmp_path, caplog):
    found, warnings = read(brat(tmp_path, text, f"T1\tLOC {offsets}\tGraz\n"))
    assert (quoted(found), warnings) == ([("Graz", "LOC")], {"repaired_offsets": 1})
    assert "a.ann:1: " in caplog.text
    assert cause in caplog.text


def test_offsets_that_no_reading_fits_or_two_do_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"a.ann:2: entity 6–10 \(LOC\) quotes 'Graz' but covers 'z, n'"):
        read(brat(tmp_path, "to Graz, now", "\nT1\tLOC 6 10\tGraz\n"))
    with pytest.raises(InputError, match="may count UTF-8 bytes, or"):
        read(brat(tmp_path, "🎉 aaabbb", "T1\tX 5 6\ta\n"))


def test_without_quotes_the_edges_of_words_settle_the_counting(tmp_path):
    for span, warnings in (([5, 9], {}), ([6, 10], {"repaired_offsets": 1})):
        found, warned = read(save(tmp_path / "a.jsonl", [{"text": "🎉 to Graz now", "label": [[*span, "LOC"]]}]))
        assert (quoted(found), warned) == ([("Graz", "LOC")], warnings)


@pytest.mark.parametrize(
    ("text", "spans", "sentences"),
    [
        ("Mia left. Tom came.", [], ["Mia left .", "Tom came ."]),
        ("See Stop! Go now. Tom came.", [(4, 12)], ["See Stop ! Go now .", "Tom came ."]),
        (
            "Am 3. Mai kam die Graz-Bahn. Die Grazer kamen.",
            [(33, 37)],
            ["Am 3 . Mai kam die Graz-Bahn .", "Die Graz er kamen ."],
        ),
        ("她在上海。他走了。", [(2, 4)], ["她 在 上 海 。", "他 走 了 。"]),
        ("A title\nNew\nYork is big.", [(8, 16)], ["A title", "New York is big ."]),
        (
            "This line of prose was wrapped by an editor at\nits margin.",
            [],
            ["This line of prose was wrapped by an editor at its margin ."],
        ),
        ("Mr. Kask 's <mask> , too .\nHe left .", [], ["Mr. Kask 's <mask> , too .", "He left ."]),
    ],
)
def test_tokens_and_sentences(text, spans, sentences, tmp_path):
    found, _ = read(save(tmp_path / "a.jsonl", [{"id": 5, "text": text, "label": [[*span, "X"] for span in spans]}]))
    assert [" ".join(s.tokens) for s in found] == sentences
    assert quoted(found) == [("".join(text[start:end].split()), "X") for start, end in spans]
    assert {s.doc_id for s in found} == {"5"}


def test_brat_to_brat_keeps_names_spacing_and_offsets(tmp_path):
    text, annotations = "Die Graz-Bahn ( alt) fuhr.\n她在上海。\n", "T1\tLOC 4 8\tGraz\nT2\tLOC 29 31\t上海\n"
    found, _ = read(brat(tmp_path / "in", text, annotations))
    folder = export(found, tmp_path, "brat")
    assert (folder / "a.txt").read_text(encoding="utf-8") == text
    assert (folder / "a.ann").read_text(encoding="utf-8") == annotations


def test_a_gap_costs_only_its_own_sentence_and_a_line_break_is_no_gap(tmp_path):
    text = "Left or right arm of Mia. See New\nYork."
    lines = "T1\tPART 0 4;14 17\tLeft arm\nT2\tPER 21 24\tMia\n"
    lines += "T3\tLOC 30 33;34 38\tNew York\nT4\tSee 26 29\tSee\nE1\tSee:T4\n"
    found, warnings = read(brat(tmp_path, text, lines))
    assert quoted(found) == [("Mia", "PER"), ("NewYork", "LOC")]
    assert [left_out_reason(s) for s in found] == ["incomplete_labels", None]
    assert warnings == {"discontinuous_entity": 1, "event_triggers": 1}


def test_a_gap_in_w2ner_marks_its_sentence(tmp_path):
    record = {"sentence": ["a", "b", "c"], "ner": [{"index": [0, 2], "type": "X"}, {"index": [1, 2], "type": "Y"}]}
    found, warnings = read(save(tmp_path / "a.json", json.dumps([record])))
    assert (quoted(found), found[0].incomplete, warnings) == ([("bc", "Y")], True, {"discontinuous_entity": 1})


def test_a_brat_folder_says_which_texts_have_no_labels(tmp_path):
    brat(tmp_path, "Nothing here.", "")
    save(tmp_path / "b.txt", "Not labelled yet.")
    for path in (tmp_path, tmp_path / "*.txt"):
        found, warnings = read(path)
        assert ([s.doc_id for s in found], warnings) == (["a"], {"ignored_file": 1})
    with pytest.raises(InputError, match=r"needs both c\.ann and c\.txt"):
        read(save(tmp_path / "c.ann", "T1\tX 0 1\ta\n"))


def test_label_studio_takes_one_annotation_and_no_prediction(tmp_path):
    old = {"created_at": "2024-01-01", "result": [region(0, 3, "Mia", "LOC")]}
    new = {"created_at": "2024-02-01", "result": [region(0, 3, "Mia", "PER"), {"type": "relation"}]}
    tasks = [
        {"data": {"body": "Mia left.", "source": "news"}, "annotations": [new, old]},
        {"data": {"text": "Mia came."}, "annotations": [old | {"ground_truth": True}, new]},
        {"data": {"text": "Mia sang."}, "annotations": [], "predictions": [new]},
        {"text": "Tom ran.", "annotation_id": 4, "ner": [region(0, 3, "Tom", "PER")["value"]]},
        {"text": "It rained.", "annotation_id": 5},
    ]
    found, warnings = read(save(tmp_path / "a.json", json.dumps(tasks)))
    assert [quoted([s]) for s in found] == [[("Mia", "PER")], [("Mia", "LOC")], [("Tom", "PER")], []]
    assert warnings == {"annotators_disagree": 2, "not_gold": 1}


def test_prodigy_keeps_its_tokens_and_only_accepted_tasks(tmp_path):
    task = {"text": "c/d fell", "label": "SPORT", "tokens": [{"text": "c/d"}, {"text": "fell"}], "answer": "accept"}
    spans = {"spans": [{"token_start": 0, "token_end": 0, "label": "X"}]}
    found, warnings = read(save(tmp_path / "a.jsonl", [task | spans, task | spans | {"answer": "reject"}, task]))
    assert [(s.tokens, len(s.entities)) for s in found] == [(("c/d", "fell"), 1), (("c/d", "fell"), 0)]
    assert warnings == {"not_gold": 1}


def test_quotes_in_token_formats_are_checked_too(tmp_path):
    def record(end, text):
        return {
            "tokens": ["New", "York", "is"],
            "entity_mentions": [{"start": 0, "end": end, "entity_type": "X", "text": text}],
        }

    found, warnings = read(save(tmp_path / "a.jsonl", [record(1, "New York")]))
    assert (quoted(found), warnings) == ([("NewYork", "X")], {"repaired_offsets": 1})
    with pytest.raises(InputError, match="quotes 'Graz' but covers 'New'"):
        read(save(tmp_path / "a.jsonl", [record(1, "Graz")]))


def test_unlabelled_text(tmp_path):
    save(tmp_path / "a.txt", "Mr. Kask 's a/b test , done .\n\nMia left, sadly. Tom came.\n她在上海。\n")
    save(tmp_path / "b.jsonl", [{"tokens": ["New York", "!"]}, {"text": "Go on, Mia."}])
    assert ["|".join(s.tokens) for s in formats.read_text(str(tmp_path))] == [
        "Mr.|Kask|'s|a/b|test|,|done|.",
        "Mia|left|,|sadly|.",
        "Tom|came|.",
        "她|在|上|海|。",
        "New York|!",
        "Go|on|,|Mia|.",
    ]
    with pytest.raises(InputError, match=r"empty\.txt: holds no sentences"):
        list(formats.read_text(save(tmp_path / "empty.txt", "\n")))
