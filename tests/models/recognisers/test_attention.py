import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoModelForMaskedLM

from cnl_ray.models.loading import CPU, load_tokenizer
from cnl_ray.models.recognisers.attention import AttentionReader
from tests.models.corpus import save_sharpened

SENTENCES = [["Rain"], ["The", "unheardof", "mayor", "of", "Zanzibar", "left", "."], ["Lisbon", "footbridges"]]


@pytest.fixture(scope="module", params=["roberta", "xlmr"])
def name(request, models, tmp_path_factory):
    return save_sharpened(AutoModelForMaskedLM, models / request.param, tmp_path_factory.mktemp("encoder"))


@pytest.mark.parametrize(("asked", "layers"), [([0], [0]), ([-1], [1]), ([-4, -3, -2, -1], [0, 1])])
@torch.no_grad()
def test_word_attention_equals_the_models_own_output(name, asked, layers):
    model, tokenizer = AutoModel.from_pretrained(name, attn_implementation="eager"), load_tokenizer(name)
    for words, found in zip(SENTENCES, AttentionReader(name, asked, CPU).read(SENTENCES), strict=True):
        encoded = tokenizer([" " + word for word in words], is_split_into_words=True, return_tensors="pt")
        maps = torch.cat(model(**encoded, output_attentions=True).attentions)[layers].mean((0, 1)).numpy()
        pieces = [slice(*encoded.word_to_tokens(index)) for index in range(len(words))]
        expected = [[maps[source, target].sum(1).mean() for target in pieces] for source in pieces]
        np.testing.assert_allclose(found, expected, atol=1e-5)
