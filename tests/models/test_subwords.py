import pytest

from cnl_ray.models.loading import load_tokenizer
from cnl_ray.models.subwords import Subwords
from tests.models.corpus import UNKNOWN_WORDS


@pytest.fixture(scope="module", params=["roberta", "xlmr"])
def tokenizer(request, models):
    return load_tokenizer(str(models / request.param))


def test_every_word_gets_subwords_and_none_acts_as_a_marker(tokenizer):
    subwords = Subwords(tokenizer)
    for word in [*UNKNOWN_WORDS, "<pad>", "<s>"]:
        assert subwords.of_word(word)
        assert set(subwords.of_word(word)) & set(tokenizer.all_special_ids) <= {tokenizer.unk_token_id}


def test_prose_is_spaced_as_running_text(tokenizer):
    encoded = Subwords(tokenizer).encode_prose(["Lisbon", "'s", "mayor", "(", "Ann", ")", "left", "."])
    assert encoded.ids == tokenizer("Lisbon's mayor (Ann) left.")["input_ids"]
