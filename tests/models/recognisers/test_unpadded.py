import pytest
import torch
import transformers

from cnl_ray.models import adapters
from cnl_ray.models.batching import padded_inputs
from cnl_ray.models.recognisers import unpadded
from cnl_ray.models.recognisers.encoding import Batch
from cnl_ray.models.recognisers.network import Network
from cnl_ray.models.recognisers.span_head import SpanHead

SIZES = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
@pytest.mark.parametrize("kind", [transformers.AutoModel, transformers.AutoModelForTokenClassification])
def test_logits_and_gradients_are_those_of_the_models_own_padded_pass(family, kind, monkeypatch):
    torch.manual_seed(0)
    encoder = kind.from_config(transformers.AutoConfig.for_model(family, initializer_range=0.5, **SIZES))
    assert not unpadded.suits(encoder)
    adapters.attach(encoder, 4)
    assert unpadded.suits(encoder)
    network = Network(encoder, SpanHead(16, [(), ("PER",)])).eval()
    learning = [own for own in network.parameters() if own.requires_grad]
    for own in learning:
        torch.nn.init.normal_(own, std=0.3)
    inputs = padded_inputs([[5, 6, 7, 8], [9, 10, 11, 12, 13, 14, 15], [16, 17, 18]], encoder.config.pad_token_id)
    batch = Batch(inputs, torch.tensor([[1, 2], [1, 5], [1, 0]]), inputs["attention_mask"])

    def passes():
        logits = [own for own in network(batch) if own is not None]
        return logits, torch.autograd.grad(sum(own.sin().sum() for own in logits), learning)

    fast = passes()
    monkeypatch.setattr(unpadded, "suits", lambda _: False)
    torch.testing.assert_close(fast, passes(), atol=1e-3, rtol=1e-3)
