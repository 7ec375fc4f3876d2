"""Checks that a model exists and is of the kind that a step needs, without loading its weights."""

from pathlib import Path
from typing import NamedTuple

from huggingface_hub.errors import HfHubHTTPError
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING,
    MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING,
    MODEL_MAPPING,
    AutoConfig,
)

from cnl_ray.core.errors import InputError
from cnl_ray.models.generators.template_codec import mask_id
from cnl_ray.models.library_types import TransformerConfig, TransformerTokenizer
from cnl_ray.models.loading import load_tokenizer, pretrained

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
_KINDS = {
    "encoder": (MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING, "an encoder"),
    "seq2seq": (MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING, "a sequence-to-sequence model"),
    "embedder": (MODEL_MAPPING, "a sentence encoder"),
    "masked": (MODEL_FOR_MASKED_LM_MAPPING, "a masked language model"),
    "causal": (MODEL_FOR_CAUSAL_LM_MAPPING, "a causal language model"),
}


class Described(NamedTuple):
    config: TransformerConfig
    tokenizer: TransformerTokenizer
    parameters: int  # roughly, for planning memory
    multiplied: int  # those of them that each token passes through


def check_model(subject: str, name: str, kind: str) -> Described:
    try:
        config = pretrained(AutoConfig, name)
        tokenizer = load_tokenizer(name)
    except (OSError, ValueError, TypeError, HfHubHTTPError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"{subject}: no such model, as a folder or on the hub ({cause})") from None
    configs, wanted = _KINDS[kind]
    fault, saved_as = None, config.architectures or []
    if type(config) not in configs or (kind not in ("seq2seq", "embedder") and config.is_encoder_decoder):
        fault = f"a {config.model_type} model is not {wanted}"
    elif not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        fault = "it has no tokenizer that the `tokenizers` library can load"
    elif Path(name).is_dir() and not any((Path(name) / file).exists() for file in _WEIGHTS):
        fault = f"the folder holds no weights ({_WEIGHTS[0]})"
    elif kind in ("seq2seq", "masked") and mask_id(tokenizer) is None:
        fault = "its tokenizer has no mask token"
    elif kind == "masked" and saved_as and not any(each.endswith(("LM", "PreTraining")) for each in saved_as):
        fault = f"it was saved as {saved_as[0]}, without a masked-language-model head"
    elif kind == "causal" and saved_as and not any(each.endswith(("CausalLM", "LMHeadModel")) for each in saved_as):
        fault = f"it was saved as {saved_as[0]}, which writes no text"
    if fault:
        raise InputError(f"{subject}: {fault}.")
    layers = config.num_hidden_layers * (2.3 if config.is_encoder_decoder else 1)
    body, words = int(12 * layers * config.hidden_size**2), config.hidden_size * config.vocab_size
    return Described(config, tokenizer, body + words, body + words * (kind in ("seq2seq", "causal")))
