"""A reading that makes no sense is repaired or refused. The sentences are model-labelled."""

import json

import pytest

from cnl_ray import formats
from cnl_ray.core.errors import InputError
from tests.formats.corpus import export, labelled, quoted, read, save, sentence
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
    inclusive,
    lines,
    objects,
    sheet,
)
from tests.formats.test_variants import LINES, unlabelled
from tests.shared_files import shared

TAGGED = [(4, 8, "B-FAC"), (9, 11, "I-FAC"), (12, 19, "I-FAC"), (12, 19, "B-LOC"), (26, 29, "B-PER"), (30, 34, "I-PER")]
BILOU = [(1, 2, "B-FAC"), (2, 3, "I-FAC"), (3, 4, "L-FAC"), (3, 4, "U-LOC"), (4, 5, "O"), (5, 7, "PER")]


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "label": TAGGED[::-1]},
        {"text": TEXT, "spans": [{"start": s, "end": e, "label": tag, "text": TEXT[s:e]} for s, e, tag in TAGGED]},
        {"text": TEXT, "label": [(start, end, f"B-{label}") for start, end, label in CHARACTERS]},
        {"tokens": TOKENS, "entities": objects(BILOU, "start", "end", "type")},
        {"tokenized_text": TOKENS, "ner": inclusive(BILOU)},
    ],
)
def test_tags_as_labels_are_joined(record, tmp_path):
    assert_read(save(tmp_path / "a", [record]), NESTED, ["repaired_labels"])


@pytest.mark.parametrize(
    ("labels", "format"), [(["B-cell", "T-cell"], None), (["B-ALL", "AML"], None), (["B-ALL", "B-CLL"], "trust=yes")]
)
def test_a_type_may_begin_as_a_tag_does(labels, format, tmp_path):
    path = save(tmp_path / "a", [{"text": TEXT, "label": [[12, 19, label] for label in labels]}])
    assert_read(path, [("Tallinn", label) for label in sorted(labels)], format=format)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"text": TEXT, "label": [(s, e, TEXT[s:e]) for s, e, _ in CHARACTERS]}], "only repeat their text"),
        ("in O\nRiga B-Riga\nor O\nGraz B-Graz\n", "only repeat their text"),
        ([{"text": f"See N{n}", "label": [[4, 7, f"Q{n}"]]} for n in range(10, 40)], "30 entities have 30 types"),
        ([{"text": "https://example.org/a/1", "label": [[0, 3, "PER"]]}], "addresses"),
        ([{"data": {"text": "s3://b/k"}, "annotations": [{"result": []}]}], "valueType"),
        ([{"text": "C:\\My files\\a1.txt", "label": []}], "addresses"),
        ("docs/a1.txt\tB-PER\ndocs/a2.txt\tO\n", "addresses"),
        (f"{LINES[0]}\tB-PER\n\n{LINES[1]}\tO\n", "one token each"),
        ([{"tokens": [line], "ner_tags": ["O"]} for line in LINES], "one token each"),
        ("她去年在上海买了一本很厚的书 B-LOC\n\n今天一整天都没有下过一滴雨 O\n", "one token each"),
    ],
)
def test_nonsense_is_refused_unless_the_user_vouches_for_it(content, message, tmp_path):
    path = save(tmp_path / "a", content)
    with pytest.raises(InputError, match=f"a:1: .*{message}.*trust=yes"):
        read(path)
    assert read(path, "trust=yes")[0]


@pytest.mark.parametrize(
    "record",
    [
        {"tokenized_text": TOKENS, "ner": SPANS},
        {"sentences": [TOKENS], "ner": [SPANS]},
        {"tokens": TOKENS, "entities": objects(inclusive(SPANS), "start", "end", "type")},
        {"tokens": TOKENS, "entity_mentions": objects(inclusive(SPANS), "start", "end", "entity_type")},
    ],
)
def test_a_known_format_does_not_settle_its_ends(record, tmp_path):
    found, warnings = read(save(tmp_path / "a", [record] * 2))
    assert (quoted(found), list(warnings)) == (sorted(NESTED * 2), REPAIRED)


@pytest.mark.parametrize("corpus", ["genia", "litbank", "gum", "germeval"])
@pytest.mark.parametrize("by", [0, 1])
def test_a_real_corpus_reads_right_with_either_ends(corpus, by, tmp_path):
    gold = read(shared(f"data/{corpus}/dev.jsonl"))[0]
    for body, key in (("tokenized_text", "ner"), ("tokens", "entities")):
        records = [{body: s.tokens, key: [(a, b - by, label) for a, b, label in s.entities]} for s in gold]
        assert labelled(read(save(tmp_path / "a", records))[0]) == labelled(gold)


def test_a_faultless_record_ends_as_the_rest_of_its_file(tmp_path):
    records = [{"tokens": TOKENS, "entities": objects(inclusive([span]), "start", "end", "type")} for span in SPANS * 2]
    assert quoted(read(save(tmp_path / "a", records))[0]) == sorted(NESTED * 2)


@pytest.mark.parametrize("as_record", [False, True])
def test_positions_after_characters(as_record, tmp_path):
    tokens, tags = ["上0", "海1", "有0", "10", "01", "人0"], ["B-LOC", "I-LOC", *"OOOO"]
    content = [{"tokens": tokens, "ner_tags": tags}] if as_record else lines(tokens, tags)
    (found,), warnings = read(save(tmp_path / "a", content))
    assert ("".join(found.tokens), warnings) == ("上海有10人", {"repaired_tokens": 1})


@pytest.mark.parametrize("separator", "\t ,")
@pytest.mark.parametrize("times", [3, 13_000])
def test_a_file_without_breaks_is_not_one_sentence(separator, times, tmp_path):
    found, warnings = read(save(tmp_path / "a", lines(TOKENS, OUTER, separator=separator) * times))
    assert ([list(s.tokens) for s in found], warnings) == ([TOKENS] * times, {"no_sentence_breaks": 1})


def test_a_file_without_breaks_or_capitals(tmp_path):
    assert len(read(save(tmp_path / "a", lines(map(str.lower, TOKENS), OUTER) * 5))[0]) == 5


def test_no_break_is_made_in_an_entity_or_after_a_title(tmp_path):
    words = "So Yahoo ! Japan left . ” Then Dr . Kask and J . Tamm came . 12 men sang ! Go".split()  # noqa: SIM905
    found, _ = read(save(tmp_path / "a", lines(words * 9, ["O", "B-ORG", "I-ORG", "I-ORG", *"O" * 18] * 9)))
    assert [" ".join(s.tokens) for s in found[:3]] == [
        "So Yahoo ! Japan left . ”",
        "Then Dr . Kask and J . Tamm came .",
        "12 men sang !",
    ]


def respelt(tags, outside):
    return [outside if tag == "O" else tag for tag in tags]


PREDICTED = [*OUTER[:5], "B-ORG", "I-ORG", "O"]
NAMED = lines([7] * 8, TOKENS, OUTER, separator=",")
BY_TYPE = {label: [(start, end)] for start, end, label in CHARACTERS}
FAC, LOC, PER = objects(CHARACTERS, "start", "end", "label")
JOINED = ["repeated_text"]
XML = "The <FAC>Port of <LOC>Tallinn</LOC></FAC> hired <PER>Mia Kask</PER>."
PUBTATOR = "".join(f"7\t{start}\t{end}\t{TEXT[start:end]}\t{label}\tD1\n" for start, end, label in CHARACTERS)
SHAPES = {
    **{f"{o} for O": (lines(TOKENS, respelt(OUTER, o)), FLAT, []) for o in ("Other", "0", "NIL", "N")},
    "Other in two layers": (lines(TOKENS, respelt(OUTER, "Other"), respelt(INNER, "Other")), NESTED, []),
    "OUT beside bare labels": (lines(TOKENS, [tag[2:] or "OUT" for tag in OUTER]), FLAT, []),
    "none in records": ([{"tokens": TOKENS, "ner_tags": respelt(OUTER, "none")}], FLAT, []),
    "markers": (f'<doc id="1">\n<s>\n{lines(TOKENS, OUTER)}</s>\n</doc>\n', FLAT, ["marker_row"]),
    "a marker in a sheet": ("<BODY>,\n" + lines(TOKENS, OUTER, separator=","), FLAT, ["marker_row"]),
    "predictions last": (lines(TOKENS, OUTER, PREDICTED, separator=" "), FLAT, ["ignored_column"]),
    "predictions first": ("token\tpred\tgold\n" + lines(TOKENS, PREDICTED, OUTER), FLAT, ["ignored_column"]),
    "the innermost entities": (lines(TOKENS, OUTER, INNER[:5] + OUTER[5:]), NESTED, ["duplicate_entity"]),
    "an empty row": ("sentence_id,word,tag\n" + NAMED.replace("7,of", ",,\n7,of"), FLAT, []),
    "a row with only its id": ("sentence_id,word,tag\n" + NAMED.replace("7,of", "7,,\n7,of"), FLAT, []),
    "spans in spans": ([{"text": TEXT, "entities": [FAC | {"nested": [LOC]}, PER]}], NESTED, []),
    "spans in token spans": (
        [
            {
                "tokens": TOKENS,
                "entities": [{"start": 1, "end": 4, "type": "FAC", "in": [{"span": [3, 4], "type": "LOC"}]}],
            }
        ],
        NESTED[1:],
        [],
    ),
    "a span's own tokens": ([{"text": TEXT, "entities": [LOC | {"words": [{"start": 0, "end": 3}]}]}], NESTED[2:], []),
    "lengths": (
        [{"text": TEXT, "ents": objects([(s, e - s, t) for s, e, t in CHARACTERS], "start", "len", "type")}],
        NESTED,
        [],
    ),
    "lengths in tokens": (
        [{"words": TOKENS, "ner": objects([(s, e - s, t) for s, e, t in SPANS[:2]], "offset", "length", "type")}],
        NESTED[1:],
        [],
    ),
    "pairs by type": ([{"text": TEXT, "label": BY_TYPE}], NESTED, []),
    "pairs by type and name": (
        [{"text": TEXT, "label": {t: {TEXT[s:e]: [[s, e - 1]]} for s, e, t in CHARACTERS}}],
        NESTED,
        REPAIRED,
    ),
    "a span a row, with ids and quotes": (
        sheet(
            ("id", "Sentence", "mention", "Start", "End", "Type"),
            *((n, TEXT, TEXT[s:e], s, e, t) for n, (s, e, t) in enumerate(CHARACTERS)),
            delimiter=";",
        ),
        NESTED,
        JOINED,
    ),
    "a span a row, from pandas": (
        sheet(("text", "start", "end", "label"), *((TEXT, float(s), float(e), t) for s, e, t in CHARACTERS)),
        NESTED,
        JOINED,
    ),
    "a quoted marker": (sheet(("<BODY>", ""), *zip(TOKENS, OUTER, strict=True), quoting=1), FLAT, ["marker_row"]),
    "a span a line": ([{"text": TEXT} | span for span in (FAC, LOC, PER)], NESTED, JOINED),
    "a token a row, with offsets": (
        "text,start,end,label\n" + lines(TOKENS, range(8), range(8), OUTER, separator=","),
        FLAT,
        [],
    ),
    "a row without a span": (sheet(("text", "start", "end", "label"), (TEXT, "", "", "")), [], []),
    **{f"word{m}TAG": (" ".join(map(m.join, zip(TOKENS, OUTER, strict=True))), FLAT, []) for m in "/_|"},
    "columns with bars": ("Our corpus\n" + lines(TOKENS, OUTER, separator="|"), FLAT, ["title_row"]),
    "word/LABEL": (" ".join(f"{w}/{t[2:] or t}" for w, t in zip(TOKENS, OUTER, strict=True)), FLAT, []),
    "word/POS/TAG": (" ".join(f"{w}/NN/{t}" for w, t in zip(TOKENS, OUTER, strict=True)), FLAT, []),
    "PubTator": (f"7|t|{TEXT}\n7|a|\n{PUBTATOR}7\tCID\tD1\tD2\n\n", NESTED, []),
    "XML without a root": (XML, NESTED, []),
    "XML with types in attributes": (
        "The <e type=FAC>Port of <e id='2' TYPE='LOC'>Tallinn</e></e> <i>hired</i> <e sem=\"PER\">Mia Kask</e>.",
        NESTED,
        [],
    ),
    "XML with structure": (
        f'<?xml version="1.0"?>\n<set>\n  <!-- a note -->\n  <turn type="x">{XML}</turn>\n  </set>\n',
        NESTED,
        ["ignored_markup"],
    ),
    "XML across lines": (XML.replace("Port ", "Port\n"), NESTED, []),
}


@pytest.mark.parametrize(("content", "entities", "warnings"), SHAPES.values(), ids=SHAPES)
def test_shapes(content, entities, warnings, tmp_path):
    path = save(tmp_path / "a.txt", content)
    assert_read(path, entities, warnings)
    assert set(unlabelled(path)[0]) == {"".join(TOKENS)}


def test_the_user_names_the_outside_tag(tmp_path):
    path = save(tmp_path / "a", lines(TOKENS, [tag[2:] or "word" for tag in OUTER]))
    assert_read(path, FLAT, format="outside=word")


def test_the_user_names_the_columns_of_a_span_a_row(tmp_path):
    path = save(tmp_path / "a.csv", sheet(("Note", "From", "To", "Kind"), *((TEXT, *span) for span in CHARACTERS)))
    assert_read(path, NESTED, JOINED, "text=Note,start=From,end=To,label=Kind")


def test_pubtator_counts_through_title_and_abstract(tmp_path):
    path = save(tmp_path / "a", "1|t|A title\n1|a|Mia left. So.\n1\t8\t11\tMia\tPER\n\n2|t|Riga\n2|a|\n")
    found, _ = read(path)
    assert ([s.doc_id for s in found], quoted(found)) == (["1", "1", "1", "2"], [("Mia", "PER")])


def test_xml_text_stays_text(tmp_path):
    (found,), _ = read(save(tmp_path / "a", "If a < b & c, <ORG>A&amp;B</ORG> pays <LOC>Riga</LOC>s &lt;x&gt;."))
    assert ("".join(found.tokens), quoted([found])) == ("Ifa<b&c,A&BpaysRigas<x>.", [("A&B", "ORG"), ("Riga", "LOC")])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{XML}\nIn <LOC>Riga.\n", "a:2: <LOC> is never closed"),
        (f"{XML}\nA <PER>b <LOC>c</PER> d</LOC>.\n", "a:2: </PER> does not close"),
        (sheet(("text", "start", "end", "label"), (TEXT, "", 8, "X")), "a:2: an offset must be a whole number"),
        ("So/O Mia/B-PER left/O\nTom left/O\n", "a:2: 'Tom' has no tag"),
        ("1|t|Mia left.\n2\t0\t3\tMia\tPER\n", "a:2: .* follows no title"),
        ("1|t|Mia left.\n1\t0\t3\tTom\tPER\n", "a:1: .*quotes 'Tom'"),
        (
            [{"text": TEXT, "entities": [PER | {"parts": [{"start": 0, "end": 3, "label": "X"}]}]}],
            "a:1: the inner span",
        ),
        ("<set>\n<text>Mia left.</text>\n<span><type>PER</type></span>\n</set>\n", "found no labels"),
        ("in\tO\nRiga\tB-LOC\n" * 100, "a:1: no blank line ends this sentence, nor a full stop"),
        ("Vitamin A\nVitamin B\nVitamin O\nPlan B\n", "found no labels"),
    ],
)
def test_faults(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(save(tmp_path / "a", content))


@pytest.mark.parametrize(
    "text",
    [
        "Body, mind and soul\nFirst we walk, then we rest.\n",
        "Text; subtext\nOne thing; another\n",
        "Rain, at last\nContent, and more\nSun, again\n",
        "Vitamin A\nVitamin B\nVitamin O\nPlan B\n",
        "Type O\nType A\nType O\nType B\n",
        "Say <b>no</b> to and/or, w/O doubt\n",
    ],
)
def test_prose_is_no_table(text, tmp_path):
    assert unlabelled(save(tmp_path / "a.txt", text)) == (text.replace(" ", "").split(), [])


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@pytest.mark.parametrize("header", ["review\n", "Customer comment\n", '"tweet_text"\n', ""])
def test_a_lone_header_is_no_sentence(name, header, tmp_path):
    found = unlabelled(save(tmp_path / name, header + "\n".join(LINES)))
    assert found == ([line.replace(" ", "") for line in LINES], ["title_row"] * bool(header))


def names(path, types=None):
    return quoted(formats.read_names(path, types, str.split, formats.Problems()))


@pytest.mark.parametrize(
    ("content", "types"),
    [
        ("Riga\tLOC\nMia Kask\tPER\n", None),
        ("Riga,LOC\nMia Kask,PER\n", None),
        ("Riga, LOC\nMia Kask, PER\n", ["LOC", "PER"]),
        ("LOC, Riga\nPER, Mia Kask\n", None),
    ],
)
def test_the_types_of_names_may_stand_second(content, types, tmp_path):
    assert names(save(tmp_path / "a", content), types) == [("MiaKask", "PER"), ("Riga", "LOC")]


@pytest.mark.parametrize("content", ["Kask Foods, Inc.\nTamm Mills, Inc.\n", "Austin, TX\nWaco, TX\n", "Kask, Mia\n"])
def test_a_comma_in_a_name_makes_no_type(content, tmp_path):
    with pytest.raises(InputError, match="a:1: expected a type before each name"):
        names(save(tmp_path / "a", content))


@pytest.mark.parametrize("format", ["bio", "iob1", "bioes", "germeval"])
def test_a_spreadsheet_computes_no_token(format, tmp_path):
    formulas = ["=SUM(A1:A2)", "=A1", '"=A1"', "+A1+B2", "-2+3", "@SUM(A1)", "-cmd|x", "'=A1"]
    words = ["=", "-", "+/-", "-5", "-LRB-", "-induced", "@mia", "'s"]
    corpus = [sentence(" ".join(formulas + words), (0, 1, "=A1"))]
    path = export(corpus, tmp_path, format)
    cells = [line.split("\t")[format == "germeval"] for line in path.read_text().splitlines() if line[:1] not in "#"]
    assert cells == [f"'{formula}" for formula in formulas] + words
    assert labelled(read(path)[0]) == labelled(corpus)


def test_spans_nested_very_deep_are_refused_by_their_depth(tmp_path):
    record = json.dumps({"text": TEXT, "entities": [0]})
    spans = "".join(f'{{"start": 0, "end": 3, "label": "T{n}", "in": [' for n in range(300)) + "]}" * 300
    with pytest.raises(InputError, match="nested 300 deep"):
        read(save(tmp_path / "a", record.replace("0", spans)))


@pytest.mark.parametrize("types", [("E-Mail", "E-Mail"), ("B-Cell", "B-Cell"), ("E-COMMERCE", "E-MAIL")])
def test_types_that_only_look_like_tags_stay(tmp_path, types):
    entities = [{"start": at, "end": at + 1, "type": name} for at, name in enumerate(types)]
    (tmp_path / "a.jsonl").write_text(json.dumps({"tokens": ["one", "two"], "entities": entities}))
    assert [sentence.to_row()["entities"] for sentence in formats.read(str(tmp_path / "a.jsonl"))] == [entities]
