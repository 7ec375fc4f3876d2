import pytest
import torch
from transformers import AutoModelForMaskedLM

from cnl_ray.models.loading import CPU, fastest_dtype, load_tokenizer
from cnl_ray.models.scorer import Scorer
from tests.models.corpus import save_sharpened

TEXTS = ["The mayor of Lisbon opened a new footbridge on Monday", "Rain", "Hundreds crossed the bridge"]


@pytest.fixture(scope="module", params=["roberta", "xlmr"])
def name(request, models, tmp_path_factory):
    return save_sharpened(AutoModelForMaskedLM, models / request.param, tmp_path_factory.mktemp("scorer"))


@torch.no_grad()
def plain_pll(name, stride):
    """One pass over the whole model for each subword, without batches."""
    model, tokenizer = AutoModelForMaskedLM.from_pretrained(name), load_tokenizer(name)
    scores = []
    for text in TEXTS:
        ids = torch.tensor(tokenizer(text)["input_ids"])
        positions = range(1, len(ids) - 1)
        total = 0.0
        for position in positions:
            masked = ids.clone()
            masked[[p for p in positions if (p - position) % (stride or len(ids)) == 0]] = tokenizer.mask_token_id
            total += float(model(masked[None]).logits[0, position].log_softmax(-1)[ids[position]])
        scores.append(total / len(positions))
    return scores


@pytest.mark.parametrize("stride", [0, 3])
def test_scores_equal_a_plain_masked_loop_whatever_the_batch(name, stride):
    scorer, expected = Scorer(name, stride, CPU), plain_pll(name, stride)
    sentences = [text.split() for text in TEXTS]
    assert [scorer.score([tokens])[0] for tokens in sentences] == pytest.approx(expected, abs=1e-4)
    assert scorer.score(sentences * 12) == pytest.approx(expected * 12, abs=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_low_precision_stays_near_on_cpus_with_and_without_bf16(name, dtype, monkeypatch):
    if dtype == torch.bfloat16 and fastest_dtype(CPU) != dtype:
        pytest.skip("this CPU has no bf16")
    monkeypatch.setattr("cnl_ray.models.scorer.fastest_dtype", lambda _device: dtype)
    scores = Scorer(name, 3, CPU, int8=True).score([text.split() for text in TEXTS])
    assert scores == pytest.approx(plain_pll(name, 3), rel=0.02)


def test_a_sentence_longer_than_the_model_does_not_fit(name):
    scorer = Scorer(name, 1, CPU)
    longest = next(["the"] * count for count in range(520, 0, -1) if scorer.fits(["the"] * count))
    assert 500 < len(longest) < 512
    assert scorer.score([longest])[0] < 0
