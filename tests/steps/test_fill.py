"""Other words in a source, from a masked language model."""

import pytest

from cnl_ray import Sentence
from cnl_ray.core.language import stop_words
from cnl_ray.models.recognisers.recogniser import Tagging
from cnl_ray.run.profile import Profile
from cnl_ray.steps.fill import CheckFilled
from tests.commands.test_other_corpora import chinese
from tests.runs import opened, rows
from tests.tiny import build_models


def work_of(run, name, **changes):
    _, steps, space = opened(run, fill__samples=2, **changes)
    return steps[name].started(space)


def shape(sentence):
    return [(entity.type, sentence.entities.index(outer)) for outer, entity in sentence.nestings()]


@pytest.mark.parametrize("model", ["roberta", "xlmr"])
def test_content_words_change_and_the_labels_stay(finished, models, model):
    sources, fill = rows(finished / "gold")[20:30], work_of(finished, "fill", scorer__model=str(models / model))
    written = fill(sources)
    assert written == fill(sources)
    assert len({row["id"] for row in written}) == 2 * len(sources)
    pairs = [pair for row in written for pair in zip(row["sources"][0]["tokens"], row["tokens"], strict=True)]
    changed = [(old, new) for old, new in pairs if old != new]
    assert len(changed) > len(written) / 2
    assert all(old[0].isupper() == new[0].isupper() and new.isalpha() for old, new in changed)
    assert stop_words("en", {}).isdisjoint(word.casefold() for pair in changed for word in pair)
    assert all(row["entities"] == row["sources"][0]["entities"] for row in written)


def test_a_corpus_of_characters_gets_characters_and_keeps_its_nesting(run, tmp_path):
    corpus, profile = list(chinese()), Profile()
    models = build_models(tmp_path / "models", ["".join(each.tokens) for each in corpus] + ["the old mill"] * 9)
    fill = work_of(run, "fill", language="zh", scorer__model=str(models / "xlmr"))
    for each in corpus:
        profile.add(each)
    fill.profile = profile
    fill.load()
    written = fill([each.to_row() | {"id": str(n), "number": n} for n, each in enumerate(corpus[:8])])
    assert any(row["tokens"] != row["sources"][0]["tokens"] for row in written)
    assert all(len(token) == 1 and not token.isascii() for row in written for token in row["tokens"])
    assert all(shape(Sentence.from_row(row)) == [("GPE", 0)] for row in written)


@pytest.mark.parametrize(("name", "reason"), [("Ann", None), ("Table", "tagger_disagrees")])
def test_only_an_entitys_new_words_must_convince_the_tagger(finished, name, reason):
    check = work_of(finished, "fill-check")
    assert isinstance(check, CheckFilled)
    check.tagger.tag = lambda _: [Tagging(["O", "O"], [1.0, 1.0], None)]
    row = {"tokens": [name, "left"], "entities": [{"start": 0, "end": 1, "type": "PER"}]}
    assert check([row | {"sources": [{"tokens": ["Ann", "came"]}]}])[0].get("reason") == reason
