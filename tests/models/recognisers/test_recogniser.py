import json

import pytest
import torch
from transformers import AutoModelForTokenClassification

from cnl_ray.config import FORMAT_VERSION, RecogniserSettings
from cnl_ray.core.errors import InputError
from cnl_ray.core.sentence import Entity, Sentence
from cnl_ray.core.voting import Ballot
from cnl_ray.models.loading import CPU
from cnl_ray.models.recognisers.committee import load_predictor
from cnl_ray.models.recognisers.courses import new_tagger, recogniser_course
from cnl_ray.models.recognisers.recogniser import Recogniser
from cnl_ray.models.recognisers.stored import SETTINGS_FILE
from tests.core.sentences import sentence
from tests.models.corpus import GOLD, LABELS, NESTED, train

TWO_LABELS = sentence("the bridge opened", (0, 2, "FAC"), (0, 2, "LOC"))
CROSSING = sentence("cold wind and rain", (0, 2, "FAC"), (1, 4, "LOC"))
LEARNT = [*NESTED, TWO_LABELS, CROSSING]


def untrained(model, gold):
    return recogniser_course(str(model), RecogniserSettings(model="-", learning_rate=1, steps=1), gold, [], 0).task


@pytest.fixture(scope="module")
def recogniser(models):
    recogniser = untrained(models / "still_roberta", LEARNT)
    train(recogniser, list(map(recogniser.example, LEARNT)), 80)
    return recogniser


@pytest.fixture
def saved(recogniser, tmp_path):
    recogniser.save(recogniser.model.state_dict(), tmp_path)
    return tmp_path


def test_it_learns_nested_shared_and_crossing_spans(recogniser):
    assert recogniser.predict([Sentence(gold.tokens, (), gold.id, gold.doc_id) for gold in LEARNT]) == LEARNT


def test_it_predicts_the_same_after_loading(recogniser, saved):
    assert Recogniser.load(str(saved), CPU).predict(LEARNT + GOLD) == recogniser.predict(LEARNT + GOLD)


def change(saved, **changes):
    path = saved / SETTINGS_FILE
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return str(saved)


def test_spans_cross_only_where_the_corpus_lets_them(saved):
    [predicted] = Recogniser.load(change(saved, crossing=False), CPU).predict([CROSSING])
    assert len(predicted.entities) == 1


def test_a_newer_model_is_refused(saved):
    with pytest.raises(InputError, match="newer"):
        Recogniser.load(change(saved, format_version=FORMAT_VERSION + 1), CPU)


@pytest.mark.parametrize("word", ["the", "Zxqvwkj"])  # one subword, and too many for 128 words to fit
def test_windows_teach_every_entity_of_a_600_word_sentence(recogniser, word):
    tokens = [f"w{i}" if i % 20 == 0 else word for i in range(600)]
    gold = Sentence(tokens, [Entity(i, i + 20, "FAC") for i in range(0, 600, 20)])
    examples = [example for _, example in recogniser.encoding.windows(gold)]
    assert max(len(example.ids) for example in examples) <= 510
    assert {e.sentence.words(entity) for e in examples for entity in e.sentence.entities} == set(
        map(gold.words, gold.entities)
    )


def test_predictions_reach_every_word_of_a_600_word_sentence(models):
    recogniser = untrained(models / "roberta", [sentence("the", (0, 1, "X"))])
    head = recogniser.model.head
    head.by_width.data[:, 0] = -100
    head.by_width.data[0, 0], head.classify.weight.data[:, 0] = 100, torch.tensor([0, 1])  # each word is an entity
    [predicted] = recogniser.predict([Sentence(["the"] * 599 + ["Zxqvwkj" * 100])])
    assert predicted.entities == tuple(Entity(i, i + 1, "X") for i in range(600))


@pytest.mark.parametrize("gold_for_span_head", [None, NESTED])
def test_a_tagger_predicts_alike_when_trained_loaded_and_alone_in_a_vote(models, tmp_path, gold_for_span_head):
    torch.manual_seed(0)
    tagger = new_tagger(str(models / "still_roberta"), LABELS, gold_for_span_head)
    train(tagger, list(map(tagger.example, NESTED)), 80)
    tagger.save(tagger.model.state_dict(), tmp_path)
    plain = [Sentence(gold.tokens, (), gold.id, gold.doc_id) for gold in NESTED]
    alone, voted = (load_predictor([str(tmp_path)], ballot, CPU)(plain) for ballot in (None, Ballot()))
    assert tagger.predict(plain) == alone == voted == NESTED
    assert [each.probabilities for each in alone] == [each.probabilities for each in voted]
    _, report = AutoModelForTokenClassification.from_pretrained(tmp_path, output_loading_info=True)
    assert not any(report.values())


def test_a_sentence_that_does_not_fit_is_no_example(recogniser):
    longest, too_long = (Sentence(["the"] * length) for length in (508, 509))
    assert len(recogniser.example(longest).ids) == 510
    assert recogniser.example(too_long) is None
