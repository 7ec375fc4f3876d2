import pytest

from cnl_ray.config import PRESETS, resolve
from cnl_ray.models.loading import load_tokenizer
from cnl_ray.models.subwords import Subwords
from tests.models.corpus import UNKNOWN_WORDS

NAMED = {name for each in PRESETS for key, name in resolve({"preset": each}).flat().items() if key.endswith(".model")}


@pytest.fixture(scope="module", params=["roberta", "xlmr", "mbart"])
def tokenizer(request, models):
    return load_tokenizer(str(models / request.param))


def test_every_word_gets_subwords_and_none_acts_as_a_marker(tokenizer):
    subwords = Subwords(tokenizer)
    for word in [*UNKNOWN_WORDS, "<pad>", "<s>"]:
        assert subwords.of_word(word)
        assert set(subwords.of_word(word)) & set(tokenizer.all_special_ids) <= {tokenizer.unk_token_id}


def assert_prose_is_running_text(tokenizer):
    encoded = Subwords(tokenizer).encode_prose(["Lisbon", "'s", "mayor", "(", "Ann", ")", "left", "."])
    assert encoded.ids == tokenizer("Lisbon's mayor (Ann) left.")["input_ids"]


def test_prose_is_spaced_as_running_text(tokenizer):
    assert_prose_is_running_text(tokenizer)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(NAMED))
def test_the_real_tokenizer_of_each_preset(name):
    try:
        tokenizer = load_tokenizer(name)
    except OSError as error:
        pytest.skip(f"it does not download: {str(error)[:80]}")
    assert_prose_is_running_text(tokenizer)
    test_every_word_gets_subwords_and_none_acts_as_a_marker(tokenizer)
