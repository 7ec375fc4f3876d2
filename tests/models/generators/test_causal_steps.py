import copy

import pytest
import torch
import transformers

from cnl_ray.models.generators.causal_steps import CausalSteps, LlamaSteps, steps_of
from tests.models.corpus import sharpened

SIZE = {"vocab_size": 50, "hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 6}
LLAMA = SIZE | {"intermediate_size": 64, "num_key_value_heads": 2}
WINDOWED = LLAMA | {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 0}


@pytest.mark.parametrize(
    ("family", "options", "kind"),
    [
        ("llama", LLAMA, LlamaSteps),
        ("qwen2", LLAMA, LlamaSteps),
        ("qwen2", WINDOWED, CausalSteps),
        ("gpt2", SIZE, CausalSteps),
    ],
)
@torch.inference_mode()
def test_rows_get_the_models_own_logits_while_others_leave(family, options, kind):
    model = sharpened(
        transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(family, **options))
    )
    for name, parameter in model.named_parameters():
        if "bias" in name or "norm" in name:
            parameter.add_(torch.randn_like(parameter) / 5)
    steps = steps_of(copy.deepcopy(model))
    assert type(steps) is kind

    prompts, rows = torch.tensor([[0, 0, 0, 7, 8], [3, 4, 5, 6, 9]]), torch.tensor([0, 1, 1, 0])
    texts = [prompt[prompt > 0].tolist() for prompt in prompts[rows]]
    logits = [steps.start(prompts, (prompts > 0).long(), rows, room=4)]
    expected = [torch.stack([model(torch.tensor([text])).logits[0, -1] for text in texts])]
    for kept in ([0, 1, 2, 3], [3, 1, 2], [0, 2], [1]):
        steps.keep(torch.tensor(kept))
        ids = torch.randint(1, 50, (len(kept),))
        texts = [[*texts[row], new] for row, new in zip(kept, ids.tolist(), strict=True)]
        logits.append(steps.step(ids))
        expected.append(torch.stack([model(torch.tensor([text])).logits[0, -1] for text in texts]))
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=1e-4)
