import json

import pytest
import torch

from cnl_ray.config import FORMAT_VERSION
from cnl_ray.core.errors import InputError
from cnl_ray.core.sentence import Entity, Sentence
from cnl_ray.models.loading import CPU
from cnl_ray.models.taggers.recogniser import Recogniser
from cnl_ray.models.taggers.span_head import SETTINGS_FILE, span_classes
from tests.core.sentences import sentence
from tests.models.corpus import GOLD, NESTED, train

TWO_LABELS = sentence("the bridge opened", (0, 2, "FAC"), (0, 2, "LOC"))
CROSSING = sentence("cold wind and rain", (0, 2, "FAC"), (1, 4, "LOC"))
LEARNT = [*NESTED, TWO_LABELS, CROSSING]


@pytest.fixture(scope="module")
def recogniser(models):
    torch.manual_seed(0)
    recogniser = Recogniser(str(models / "still_roberta"), span_classes(LEARNT), crossing=True)
    train(recogniser, [example for gold in LEARNT for example in recogniser.examples(gold)], 80)
    return recogniser


@pytest.fixture
def saved(recogniser, tmp_path):
    recogniser.save(recogniser.model.state_dict(), tmp_path)
    return tmp_path


def test_it_learns_nested_shared_and_crossing_spans(recogniser):
    assert recogniser.predict([Sentence(gold.tokens, (), gold.id, gold.doc_id) for gold in LEARNT], CPU) == LEARNT


def test_it_predicts_the_same_after_loading(recogniser, saved):
    assert Recogniser.load(str(saved)).predict(LEARNT + GOLD, CPU) == recogniser.predict(LEARNT + GOLD, CPU)


def change(saved, **changes):
    path = saved / SETTINGS_FILE
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return str(saved)


def test_spans_cross_only_where_the_corpus_lets_them(saved):
    [predicted] = Recogniser.load(change(saved, crossing=False)).predict([CROSSING], CPU)
    assert len(predicted.entities) == 1


def test_a_newer_model_is_refused(saved):
    with pytest.raises(InputError, match="newer"):
        Recogniser.load(change(saved, format_version=FORMAT_VERSION + 1))


@pytest.mark.parametrize("word", ["the", "Zxqvwkj"])  # one subword, and too many for 128 words to fit
def test_windows_teach_every_entity_of_a_600_word_sentence(recogniser, word):
    tokens = [f"w{i}" if i % 20 == 0 else word for i in range(600)]
    gold = Sentence(tokens, [Entity(i, i + 20, "FAC") for i in range(0, 600, 20)])
    examples = recogniser.examples(gold)
    assert max(len(example.ids) for example in examples) <= 510
    assert {e.sentence.words(entity) for e in examples for entity in e.sentence.entities} == set(
        map(gold.words, gold.entities)
    )


def test_predictions_reach_every_word_of_a_600_word_sentence(models):
    recogniser = Recogniser(str(models / "roberta"), [(), ("X",)], crossing=False)
    head = recogniser.model.head
    head.by_width.data[:, 0] = -100
    head.by_width.data[0, 0], head.classify.weight.data[:, 0] = 100, torch.tensor([0, 1])  # each word is an entity
    [predicted] = recogniser.predict([Sentence(["the"] * 599 + ["Zxqvwkj" * 100])], CPU)
    assert predicted.entities == tuple(Entity(i, i + 1, "X") for i in range(600))
