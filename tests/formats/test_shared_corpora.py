import json

import pytest

from cnl_ray import formats
from cnl_ray.cli import main
from tests.formats.corpus import export, labelled, read
from tests.shared_files import shared


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("litbank/train-200.jsonl", (200, 464, 111)),
        ("genia/train-200.jsonl", (200, 541, 73)),
        ("native/litbank-tsv", (852, 1566, 528)),
        ("native/litbank-brat", (852, 1566, 528)),
        ("native/genia-mentions.jsonlines", (1765, 4714, 844)),
        ("native/genia-promptner.json", (300, 777, 129)),
        ("native/genia-layers.iob2", (1669, 4337, 727)),
        ("germeval/germ.train.iob2", (24000, 31545, 4719)),
    ],
)
def test_counts_match_independent_readers(path, counts, capsys):
    assert main(["check", str(shared(f"data/{path}")), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["sentences"], result["entities"], result["nested_entities"]) == counts


def test_both_copies_of_litbank_give_the_same_sentences():
    standoff, _ = read(shared("data/native/litbank-brat"))
    columns, _ = read(shared("data/native/litbank-tsv"))
    assert [(s.tokens, s.entities) for s in standoff] == [(s.tokens, s.entities) for s in columns]


@pytest.mark.parametrize("corpus", ["genia", "litbank"])
def test_tokenised_text_keeps_its_tokens(corpus):
    path = shared(f"data/{corpus}/unlabelled.txt")
    lines = path.read_text(encoding="utf-8").splitlines()
    assert [list(s.tokens) for s in formats.read_text(str(path))] == [line.split() for line in lines]


@pytest.mark.parametrize("format", formats.FORMATS)
def test_gum_comes_back_from_each_format(format, tmp_path):
    corpus, _ = read(shared("data/gum/train-200.jsonl"))
    back, warnings = read(export(corpus, tmp_path, format))
    order = sorted if format == "brat" else list  # it gathers each document's sentences
    assert (order(labelled(back)), warnings) == (order(labelled(corpus)), {})
