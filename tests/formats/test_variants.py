"""Files of a known kind that differ in a detail. The sentences are model-labelled."""

import gzip
import json

import pytest

from cnl_ray import formats
from cnl_ray.core.errors import InputError
from tests.formats.corpus import quoted, read, save
from tests.formats.test_dialects import (
    CHARACTERS,
    FLAT,
    INNER,
    NESTED,
    OUTER,
    REPAIRED,
    SPANS,
    TEXT,
    TOKENS,
    assert_read,
    lines,
    objects,
    sheet,
    with_quotes,
)

UNREAD = ["unread_field"]
LINES = ["Mia Kask left Graz, then Linz.", "It snowed all day."]


def unlabelled(path):
    problems = formats.Problems()
    return ["".join(s.tokens) for s in formats.read_text(path, problems=problems)], list(problems.warnings)


@pytest.mark.parametrize("end_by", [0, 1], ids=["inclusive", "exclusive"])
@pytest.mark.parametrize("quote", [None, "text", "mention"])
def test_offsets_that_count_from_one(tmp_path, end_by, quote):
    spans = [(start + 1, end + end_by, label) for start, end, label in CHARACTERS]
    spans = objects(with_quotes(spans), "start", "end", "label", quote) if quote else spans
    assert_read(save(tmp_path / "a.jsonl", [{"text": TEXT, "entities": spans}]), NESTED, REPAIRED)


def test_an_emoji_before_most_spans_does_not_shift_the_others(tmp_path):
    shifted = {"text": "🙂 " + TEXT, "label": [(start + 3, end + 3, label) for start, end, label in CHARACTERS]}
    found, _ = read(save(tmp_path / "a.jsonl", [shifted, shifted, {"text": TEXT, "label": CHARACTERS}]))
    assert quoted(found) == sorted(NESTED * 3)


def test_offsets_that_count_words_draw_a_warning_with_a_way_out(tmp_path):
    spans = objects([(3, 4, "LOC"), (5, 7, "PER")], "start", "end", "type")
    path = save(tmp_path / "a.jsonl", [{"text": "Yesterday they left Graz with Mia Kask .", "entities": spans}])
    assert list(read(path)[1]) == ["doubtful_offsets"]
    assert quoted(read(path, "tokens=text")[0]) == [("Graz", "LOC"), ("MiaKask", "PER")]


@pytest.mark.parametrize("names", [(7, 8), ("t7", "t8")])
def test_a_sentence_column_of_any_name_where_there_are_no_blank_lines(tmp_path, names):
    rows = [(1, name, *row) for name in names for row in zip(TOKENS, OUTER, strict=True)]
    found, _ = read(save(tmp_path / "a.csv", sheet(("page", "post", "token", "label"), *rows)))
    assert [list(s.tokens) for s in found] == [TOKENS, TOKENS]


def test_offsets_before_the_token_do_not_name_sentences(tmp_path):
    block = lines(range(0, 40, 5), range(4, 44, 5), TOKENS, OUTER) + "\n"
    assert [list(s.tokens) for s in read(save(tmp_path / "a.tsv", block * 2))[0]] == [TOKENS, TOKENS]


@pytest.mark.parametrize("joiner", ["/", ":", "&", "^", "~", "||", ", ", " | "])
def test_other_marks_between_joined_tags(tmp_path, joiner):
    cells = [outer if inner == "O" else outer + joiner + inner for outer, inner in zip(OUTER, INNER, strict=True)]
    assert_read(save(tmp_path / "a.tsv", lines(TOKENS, cells)), NESTED)


def test_other_spellings_of_a_tag_in_conllu(tmp_path):
    misc = [f"NamedEntity={tag.replace('-', '_')}" for tag in OUTER]
    assert_read(save(tmp_path / "a.conllu", lines(range(1, 9), TOKENS, *["_" * 8] * 7, misc)), FLAT)


SHAPES = {
    "Python's tuples": (sheet(("text", "entities"), (TEXT, CHARACTERS)), NESTED, []),
    "NumPy's lists": (sheet(("tokens", "ner_tags"), [str(v).replace(",", "\n") for v in (TOKENS, OUTER)]), FLAT, []),
    "JSON in a string": ([{"text": TEXT, "spans": json.dumps(CHARACTERS)}], NESTED, []),
    "spaCy's span group": ([[TEXT, {"spans": {"sc": CHARACTERS}}]], NESTED, []),
    "parts of speech, and no entity": ([{"tokens": TOKENS, "tags": ["NN"] * 8, "labels": ["O"] * 8}], [], []),
    "a second layer of tags": ([{"tokens": TOKENS, "ner_tags": OUTER, "inner": INNER}], FLAT, UNREAD),
    "unread numbered tags": ([{"tokens": TOKENS, "entities": [], "ner_tags": [0, 1] * 4}], [], UNREAD),
    "unread spans in a string": ([{"text": TEXT, "label": [], "marks": json.dumps(SPANS)}], [], UNREAD),
    "unread offsets as digits": ([{"text": TEXT, "label": [], "marks": [["0", "3", "X"]]}], [], UNREAD),
}


@pytest.mark.parametrize(("content", "entities", "warnings"), SHAPES.values(), ids=SHAPES)
def test_shapes_of_records(tmp_path, content, entities, warnings):
    assert_read(save(tmp_path / "a", content), entities, warnings)


def test_numbered_tags_beside_a_text(tmp_path):
    path = save(tmp_path / "a.jsonl", [{"text": TEXT, "tokens": TOKENS, "labels": [0, 0, 0, 1, 0, 0, 0, 0]}])
    assert_read(path, [("Tallinn", "LOC")], format="labels=O+B-LOC")


def test_a_sentence_and_its_tags_in_two_cells(tmp_path):
    path = save(tmp_path / "a.csv", sheet(("text", "labels"), (" ".join(TOKENS), " ".join(OUTER))))
    with pytest.raises(InputError, match="tokens=FIELD,tags=FIELD"):
        read(path)
    assert_read(path, FLAT, format="tokens=text,tags=labels")
    assert unlabelled(path) == (["".join(TOKENS)], [])


def test_a_further_webanno_layer_is_named(tmp_path):
    head = "#FORMAT=WebAnno TSV 3.3\n#T_SP=ner.type.NamedEntity|value\n#T_SP=custom.Span|label\n\n\n#Text=Graz\n"
    path = save(tmp_path / "a.tsv", head + "1-1\t0-4\tGraz\t_\tLOC\t\n")
    assert list(read(path)[1]) == UNREAD
    assert quoted(read(path, "tags=Span.label")[0]) == [("Graz", "LOC")]


@pytest.mark.parametrize(
    "records",
    [
        [{"text": line, "words": ["news"]} for line in LINES],
        [{"data": "2024-05-01", "body": line} for line in LINES],
        [{"text": LINES}],
        [{"sentences": [line.split() for line in LINES], "ner": [[], []]}],
    ],
)
def test_the_text_of_an_unlabelled_record(tmp_path, records):
    assert unlabelled(save(tmp_path / "a.jsonl", records)) == ([line.replace(" ", "") for line in LINES], [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"id,review\n1,{LINES[0]}\n"),
        ("a.csv", sheet(("id", "review"), (1, "One.\nTwo.\nThree."))),
        ("a.csv", sheet(("data", "testo"), ("2024-05-01", LINES[1]))),
        ("a.csv.gz", gzip.compress(sheet(("id", "review"), *enumerate(LINES)).encode())),
    ],
)
def test_a_sheet_is_never_prose(tmp_path, name, content):
    with pytest.raises(InputError, match="text=COLUMN"):
        unlabelled(save(tmp_path / name, content))


def test_a_table_called_txt_draws_a_warning(tmp_path):
    assert unlabelled(save(tmp_path / "a.txt", lines((1, 2), LINES)))[1] == UNREAD


@pytest.mark.parametrize("header", [("class", "name"), ("Entity Type", "Entity"), ("entity_type", "entity_name")])
def test_other_headers_of_names(tmp_path, header):
    path = save(tmp_path / "a.csv", sheet(header, ("LOC", "Graz")))
    assert quoted(formats.read_names(path, None, str.split, formats.Problems())) == [("Graz", "LOC")]


@pytest.mark.parametrize("encoding", ["utf-32-le", "utf-32-be"])
def test_utf_32_without_a_byte_order_mark(tmp_path, encoding):
    assert_read(save(tmp_path / "a.tsv", lines(TOKENS, OUTER).encode(encoding)), FLAT)


@pytest.mark.parametrize(
    "wrapper",
    [
        {"version": 2, "data": [{"text": TEXT, "label": CHARACTERS}]},
        {"classes": ["ORG", "LOC"], "annotations": [[TEXT, {"entities": CHARACTERS}]]},
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_one_object_around_all_the_records(tmp_path, wrapper, indent):
    assert_read(save(tmp_path / "a.json", json.dumps(wrapper, indent=indent)), NESTED)
