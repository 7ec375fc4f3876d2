"""The embedded corpus is sound, and nested enough to show what the method is for."""

import json
from importlib.resources import files

import pytest

from cnl_ray.core.sentence import Sentence
from cnl_ray.preflight import choices, example
from cnl_ray.preflight.request import Request

SIZES = {"train": 80, "dev": 20, "test": 60}


def read(split):
    lines = (files("cnl_ray") / "example" / f"{split}.jsonl").read_text(encoding="utf-8").splitlines()
    return [Sentence.from_row(json.loads(line)) for line in lines]


@pytest.mark.parametrize("split", SIZES)
def test_sentences_are_well_nested(split):
    sentences = read(split)
    assert len(sentences) == SIZES[split]
    assert {entity.type for sentence in sentences for entity in sentence.entities} == {"PER", "ORG", "LOC", "FAC"}
    for sentence in sentences:
        assert all(token.split() == [token] for token in sentence.tokens), sentence.id
        assert all(0 <= start < end <= len(sentence.tokens) for start, end, _ in sentence.entities), sentence.id
        assert not sentence.crosses, sentence.id


@pytest.mark.parametrize("split", SIZES)
def test_nesting_is_real(split):
    sentences = read(split)
    nested = sum(len(sentence.nested_entities()) for sentence in sentences)
    assert 0.4 <= nested / sum(len(sentence.entities) for sentence in sentences) <= 0.55
    assert max(sentence.depth for sentence in sentences) == 3


def test_some_entities_nest_in_their_own_type():
    assert any(outer.type == inner.type for sentence in read("train") for outer, inner in sentence.nestings())


@pytest.mark.parametrize(
    ("given", "samples"), [({}, 3), ({"preset": "gpu", "generation.fused": 0}, 1), ({"preset": "paper"}, 5)]
)
def test_the_example_keeps_a_chosen_presets_strategies(given, samples):
    request = example.where_no_corpus_is_named(Request(given, {}, frozenset()))
    assert choices.over_the_preset(request.values).generation.samples == samples


def test_splits_share_nothing():
    sentences = [sentence for split in SIZES for sentence in read(split)]
    assert len({sentence.id for sentence in sentences}) == len(sentences)
    assert len({" ".join(sentence.tokens).casefold() for sentence in sentences}) == len(sentences)
    documents = [{sentence.doc_id for sentence in read(split)} for split in SIZES]
    assert len(set.union(*documents)) == sum(map(len, documents))
