"""Each kind of file as its tool writes it. The sentences are model-labelled."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cnl_ray.core.errors import InputError
from tests.formats.corpus import quoted, read, save

TEXT = "The Port of Tallinn hired Mia Kask."
TOKENS = ["The", "Port", "of", "Tallinn", "hired", "Mia", "Kask", "."]
CHARACTERS = [(4, 19, "FAC"), (12, 19, "LOC"), (26, 34, "PER")]
SPANS = [(1, 4, "FAC"), (3, 4, "LOC"), (5, 7, "PER")]
OUTER = ["O", "B-FAC", "I-FAC", "I-FAC", "O", "B-PER", "I-PER", "O"]
INNER = ["O", "O", "O", "B-LOC", "O", "O", "O", "O"]
NESTED = [("MiaKask", "PER"), ("PortofTallinn", "FAC"), ("Tallinn", "LOC")]
FLAT = NESTED[:2]


def objects(spans, *keys):
    return [dict(zip(keys, span, strict=True)) for span in spans]


def inclusive(spans):
    return [(start, end - 1, label) for start, end, label in spans]


def with_quotes(spans):
    return [(*span, TEXT[start:end]) for span, (start, end, _) in zip(spans, CHARACTERS, strict=True)]


def lines(*columns, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def sheet(*rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


def assert_read(path, entities, warnings=(), format=None):
    found, warned = read(path, format)
    assert ([list(s.tokens) for s in found], quoted(found), list(warned)) == ([TOKENS], entities, list(warnings))


REPAIRED = ["repaired_offsets"]
RECORDS = {
    "spans under another usual key": ({"sentence": TEXT, "ents": CHARACTERS}, []),
    "other usual names in a span": ({"text": TEXT, "entities": objects(CHARACTERS, "begin", "end", "tag")}, []),
    "an object of lists": (
        {"text": TEXT, "spans": {"start": [4, 12, 26], "end": [19, 19, 34], "label": ["FAC", "LOC", "PER"]}},
        [],
    ),
    "a class beside the spans": ({"text": TEXT, "label": ["news"], "annotations": CHARACTERS}, []),
    "empty spans left by Prodigy": ({"text": TEXT, "spans": [], "answer": "accept", "label": CHARACTERS}, []),
    "stale spans left by Prodigy": (
        {"text": TEXT, "spans": [[0, 3, "X"]], "answer": "reject", "label": CHARACTERS, "Comments": []},
        ["unread_field"],
    ),
    "inclusive characters": ({"text": TEXT, "label": inclusive(CHARACTERS)}, REPAIRED),
    "a quote under any key": (
        {"text": TEXT, "entities": objects(with_quotes(inclusive(CHARACTERS)), "start", "end", "type", "surface")},
        REPAIRED,
    ),
    "characters beside tokens": (
        {"text": TEXT, "tokens": TOKENS, "entities": objects(CHARACTERS, "start", "end", "type")},
        REPAIRED,
    ),
    "inclusive tokens": ({"words": TOKENS, "ner": inclusive(SPANS)}, REPAIRED),
    "tokens beside a text": (
        {"text": TEXT, "tokens": TOKENS, "spans": objects(SPANS, "start", "end", "label")},
        REPAIRED,
    ),
    "tags beside a text": ({"text": TEXT, "tokens": TOKENS, "labels": OUTER, "nested_labels": INNER}, []),
    "exclusive tokens": ({"words": TOKENS, "ner": SPANS}, []),
    "two fields of tags": ({"tokens": TOKENS, "ner_tags": OUTER, "nested_ner_tags": INNER}, []),
    "joined tags": ({"words": TOKENS, "labels": [f"{a}|{b}" for a, b in zip(OUTER, INNER, strict=True)]}, []),
    "a spaCy pair a line": ([TEXT, {"entities": CHARACTERS}], []),
}


@pytest.mark.parametrize("case", RECORDS)
def test_records(case, tmp_path):
    record, warnings = RECORDS[case]
    assert_read(save(tmp_path / "lines", [record]), NESTED, warnings)
    assert_read(save(tmp_path / "array", json.dumps([record], indent=1)), NESTED, warnings)


@pytest.mark.parametrize(
    ("record", "message", "format", "entities"),
    [
        ({"body": TEXT, "marks": CHARACTERS}, "text=FIELD,spans=FIELD", "text=body,spans=marks", NESTED),
        ({"a": {"w": TOKENS, "t": OUTER}}, "tokens=FIELD,tags=FIELD", "tokens=a.w,tags=a.t", FLAT),
        ({"w": TOKENS, "a": OUTER, "b": INNER}, "tokens=FIELD,tags=FIELD", "tokens=w,tags=a+b", NESTED),
        (
            {"text": TEXT, "label": objects(CHARACTERS, "from", "to", "kind")},
            "--format start=KEY",
            "start=from,end=to,label=kind",
            NESTED,
        ),
        ({"tokens": TOKENS, "entities": inclusive(SPANS)}, "ends=inclusive", "jsonl,ends=inclusive", NESTED),
        ({"words": TOKENS, "ner": [[1, 3, "FAC"]]}, "ends=inclusive or exclusive", "ends=inclusive", NESTED[1:2]),
        (
            {"tokens": TOKENS, "ner_tags": [0, 1, 2, 2, 0, 3, 4, 0]},
            "labels=O",
            "labels=O+B-FAC+I-FAC+B-PER+I-PER",
            FLAT,
        ),
    ],
)
def test_a_refusal_names_the_setting_that_reads_the_record(record, message, format, entities, tmp_path):
    path = save(tmp_path / "a.jsonl", [record])
    with pytest.raises(InputError, match=f"a.jsonl.*{message}"):
        read(path)
    assert_read(path, entities, format=format)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"tokens": TOKENS, "ner_tags": OUTER[1:]}, "a tag for each of the 8 tokens"),
        ({"tokens": ["Mia", "left"], "tags": ["NNP", "VBD"]}, "'NNP' is not a tag"),
        ({"text": "Mia", "spans": [{"start": 0, "end": 3, "entity": "Mia", "kind": "PER"}]}, "--format label=KEY"),
        ({"sentences": [["a"], ["b"]], "ner": [[]]}, "a list for each of the 2 sentences"),
    ],
)
def test_bad_records(record, message, tmp_path):
    with pytest.raises(InputError, match=f"a:1: .*{message}"):
        read(save(tmp_path / "a", [record]))


@pytest.mark.parametrize("format", ["txt=a", "text=", "text=a,text=b", "ends=open", "encoding=utf-9", "tags=2,3"])
def test_a_bad_format_value_is_refused(format, tmp_path):
    with pytest.raises(InputError, match="format"):
        read(save(tmp_path / "a", lines(TOKENS, OUTER)), format)


@pytest.mark.parametrize(
    "other", [{"marks": CHARACTERS}, {"bio": OUTER}, {"meta": {"found": objects(CHARACTERS, "from", "to", "kind")}}]
)
@pytest.mark.parametrize("marks", [{"label": []}, {"answer": "accept"}, {"annotation_id": 3}])
def test_spans_that_are_not_read_are_never_passed_over_quietly(marks, other, tmp_path):
    assert_read(save(tmp_path / "a", [{"text": TEXT} | marks | other]), [], ["unread_field"])


@pytest.mark.parametrize(
    ("text", "spans", "entities", "warnings"),
    [
        ("Tallinns und Rigas Häfen", [[0, 7], [13, 17]], ["Riga", "Tallinn"], ["doubtful_offsets"]),
        ("서울은 삼성이 있다", [[0, 2], [4, 6]], ["삼성", "서울"], []),
        ("Mia and Tom saw Rigan art", [[0, 3], [8, 11], [16, 20]], ["Mia", "Riga", "Tom"], []),
    ],
)
def test_a_suffix_is_no_inclusive_end(text, spans, entities, warnings, tmp_path):
    found, warned = read(save(tmp_path / "a", [{"text": text, "label": [[*span, "X"] for span in spans]}]))
    assert ([words for words, _ in quoted(found)], list(warned)) == (entities, warnings)


def test_the_whole_file_decides_about_ends_and_the_user_overrules_it(tmp_path):
    path = save(
        tmp_path / "a", [{"text": "上海很大", "label": [[0, 1, "LOC"]]}, {"text": TEXT, "label": inclusive(CHARACTERS)}]
    )
    assert quoted(read(path)[0]) == [*NESTED, ("上海", "LOC")]
    assert ("MiaKas", "PER") in quoted(read(path, "ends=exclusive")[0])


def test_class_numbers_take_their_names_from_parquet(tmp_path):
    datasets = pytest.importorskip("datasets")
    kind = datasets.ClassLabel(names=["LOC", "PER", "FAC"])
    entity = {"start": datasets.Value("int32"), "end": datasets.Value("int32"), "type": kind}
    features = datasets.Features(tokens=datasets.List(datasets.Value("string")), entities=datasets.List(entity))
    row = {"tokens": TOKENS, "entities": objects(SPANS, "start", "end", "type")}
    datasets.Dataset.from_list([features.encode_example(row)], features).to_parquet(tmp_path / "a")
    assert_read(tmp_path / "a", NESTED)
    pq.write_table(pa.Table.from_pylist([{"tokens": ["a"], "ner_tags": [3]}]), tmp_path / "b")
    with pytest.raises(InputError, match="b: record 1: the tag 3 has no name"):
        read(tmp_path / "b")


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "rows",
    [
        [["Text", "Label"], [TEXT, json.dumps(CHARACTERS)]],
        [["", "tokens", "ner_tags", "nested_ner_tags"], [0, TOKENS, OUTER, INNER]],
    ],
    ids=["JSON", "pandas"],
)
def test_records_in_a_table(rows, delimiter, tmp_path):
    assert_read(save(tmp_path / "a.txt", sheet(*rows, delimiter=delimiter)), NESTED)


def test_a_json_array_may_hold_what_python_and_editors_leave_in_it(tmp_path):
    record = json.dumps({"text": TEXT, "label": CHARACTERS, "score": float("nan")})
    assert_read(save(tmp_path / "a.json", f"[\n{record},\n]"), NESTED)


def test_copies_of_a_text_count_once_wherever_they_lie(tmp_path):
    def copy(number, spans):
        return {"id": number, "text": TEXT, "label": spans}

    save(tmp_path / "a.jsonl", [copy(1, CHARACTERS[:1]), {"id": 2, "text": "It rained.", "label": []}])
    save(tmp_path / "b.jsonl", [copy(1, CHARACTERS), {"id": 2, "text": "It snowed.", "label": []}])
    save(tmp_path / "c.jsonl", [copy(1, [])])
    found, warnings = read(tmp_path)
    assert (len(found), quoted(found), warnings) == (3, NESTED, {"repeated_text": 1})


def test_prodigy_answers_on_one_text_add_up(tmp_path):
    spans = objects([*CHARACTERS, (0, 3, "PER")], "start", "end", "label")
    answers = ["accept"] * 3 + ["reject"]
    tasks = [{"text": TEXT, "_input_hash": 9, "spans": [s], "answer": a} for s, a in zip(spans, answers, strict=True)]
    assert_read(save(tmp_path / "a.jsonl", tasks), NESTED, ["not_gold", "repeated_text"])


def joined(joiner, order=1):
    return [joiner.join([tag for tag in pair if tag != "O"][::order]) or "O" for pair in zip(OUTER, INNER, strict=True)]


CHUNKS = ["B-NP", "I-NP", "B-PP", "B-NP", "B-VP", "B-NP", "B-ADJX", "O"]
NUMBERS = range(1, 9)
MISC = ["SpaceAfter=No" if tag == "O" else f"NE={tag}|Lang=en" for tag in joined("+")]
COLUMNS = {
    **{f"joined by {mark}": (lines(TOKENS, joined(mark)), NESTED, []) for mark in "|#+,; "},
    "inner tag first": (lines(TOKENS, joined("|", -1), separator=" "), NESTED, []),
    "chunks first": (lines(TOKENS, CHUNKS, OUTER), FLAT, ["ignored_column"]),
    "chunks last": (lines(TOKENS, OUTER, CHUNKS), FLAT, ["ignored_column"]),
    "parts of speech first": (lines("NNNNVNNN", TOKENS, OUTER), FLAT, []),
    "ids": (lines([f"s1_w{n}" for n in NUMBERS], TOKENS, OUTER), FLAT, []),
    "a document's name": (lines(["news"] * 8, NUMBERS, TOKENS, OUTER), FLAT, []),
    "an index and offsets": (lines(NUMBERS, [f"{n}-{n + 1}" for n in NUMBERS], TOKENS, OUTER), FLAT, []),
    "spaces after semicolons": (lines([7] * 8, TOKENS, OUTER, separator="; "), FLAT, []),
    "_ for O": (lines(TOKENS, [tag.replace("O", "_") if tag == "O" else tag for tag in INNER]), NESTED[2:], []),
    "* for O": (lines(NUMBERS, TOKENS, ["*" if tag == "O" else tag for tag in INNER]), NESTED[2:], []),
    "labels alone": (lines(TOKENS, [tag[2:] or tag for tag in OUTER]), FLAT, []),
    "prefix last": (lines(TOKENS, [f"{tag[2:]}_{tag[0]}".strip("_") for tag in OUTER]), FLAT, []),
    "one type": (lines(TOKENS, [tag[0] for tag in OUTER]), [(words, "entity") for words, _ in FLAT], []),
    "CoNLL-U": (
        "# text = …\n" + lines(NUMBERS, TOKENS, *["_" * 8] * 7, MISC).replace("2\t", "2-3\tx" + "\t_" * 8 + "\n2\t"),
        NESTED,
        [],
    ),
}


@pytest.mark.parametrize("case", COLUMNS)
def test_columns(case, tmp_path):
    text, entities, warnings = COLUMNS[case]
    assert_read(save(tmp_path / "a.txt", text), entities, warnings)


def test_a_file_of_labels_alone_may_begin_with_an_entity(tmp_path):
    found, warnings = read(save(tmp_path / "a", "Mia\tperson-actor\nKask\tperson-actor\nleft\tO\n"))
    assert (quoted(found), warnings) == ([("MiaKask", "person-actor")], {})


@pytest.mark.parametrize(
    ("format", "entities"),
    [("tokens=2,tags=3+4", NESTED), ("tokens=shown,tags=inner", NESTED[2:]), ("bio,tokens=2,tags=3", FLAT)],
)
def test_the_user_names_the_columns(format, entities, tmp_path):
    header = "lemma\tshown\touter\tinner\n" * ("shown" in format)
    path = save(tmp_path / "a", header + lines(map(str.lower, TOKENS), TOKENS, OUTER, INNER))
    assert_read(path, entities, format=format)
    with pytest.raises(InputError, match="no column '9'"):
        read(path, "tags=9")


def test_numbers_in_a_column_are_named_by_the_user(tmp_path):
    path = save(tmp_path / "a", lines(TOKENS, [0, 1, 2, 2, 0, 3, 4, 0]))
    assert_read(path, FLAT, format="tokens=1,tags=2,labels=O+B-FAC+I-FAC+B-PER+I-PER")


def test_an_older_encoding_is_read_when_named(tmp_path):
    path = save(tmp_path / "a", "in\tO\nJõhvi\tB-LOC\n".encode("cp1252"))
    assert quoted(read(path, "encoding=cp1252")[0]) == [("Jõhvi", "LOC")]


WEBANNO = """#FORMAT=WebAnno TSV 3.3
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value


#Text=🎉 Riga-based Port of Riga Graz[
1-1\t0-2\t🎉\tX\t_\t_
1-2\t3-13\tRiga-based\tJJ\t_\t_
1-2.1\t3-7\tRiga\t_\t*\tLOC
1-3\t14-18\tPort\tNN\t*[1]\tsea\\_port[1]
1-4\t19-21\tof\tIN\t*[1]\tsea\\_port[1]
1-5\t22-26\tRiga\tNN\t*[2]|*[1]\tLOC[2]|sea\\_port[1]
1-6\t27-31\tGraz\tNN\t*\tLOC
1-7\t31-32\t\\[\tX\t_\t_

#Text=Mia
2-1\t33-36\tMia\tNN\t*\t*
"""


def test_webanno(tmp_path):
    (first, second), warnings = read(save(tmp_path / "a.tsv", WEBANNO))
    assert first.tokens == ("🎉", "Riga", "-based", "Port", "of", "Riga", "Graz", "[")
    assert first.entities == ((1, 2, "LOC"), (3, 6, "sea_port"), (5, 6, "LOC"), (6, 7, "LOC"))
    assert (second.entities, second.incomplete, warnings) == ((), True, {"blank_entity": 1})
    custom = save(tmp_path / "b.tsv", WEBANNO.replace("NamedEntity|identifier", "Name|link"))
    with pytest.raises(InputError, match=r"tags=LAYER\.FEATURE"):
        read(custom)
    assert read(custom, "tags=Name.value")[0][0].entities == first.entities
