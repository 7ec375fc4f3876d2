"""Checks that a model exists and suits its role, without loading its weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub.errors import HfHubHTTPError
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING,
    MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING,
    MODEL_MAPPING,
    AutoConfig,
)

from cnl_ray.config import Settings
from cnl_ray.core import cnlc
from cnl_ray.core.errors import InputError
from cnl_ray.models.loading import load_tokenizer
from cnl_ray.models.template_codec import mask_id, set_language, tag_ids

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
_KINDS = {
    "tagger": (MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING, "an encoder"),
    "generator": (MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING, "a sequence-to-sequence model"),
    "retrieval": (MODEL_MAPPING, "a sentence encoder"),
    "scorer": (MODEL_FOR_MASKED_LM_MAPPING, "a masked language model"),
    "voter": (MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING, "an encoder"),
    "writer": (MODEL_FOR_CAUSAL_LM_MAPPING, "a causal language model"),
    "evaluation": (MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING, "an encoder"),
}


def check_model(role: str, name: str, settings: Settings, entity_labels: Sequence[str] = ()) -> int:
    """Returns a rough count of its parameters, for planning memory."""
    subject = f"{role}.model = {getattr(settings, role).model}"
    try:
        config = AutoConfig.from_pretrained(name)
        tokenizer = load_tokenizer(name)
    except (OSError, ValueError, TypeError, HfHubHTTPError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"{subject}: no such model, as a folder or on the hub ({cause})") from None
    kinds, wanted = _KINDS[role]
    fault = None
    if type(config) not in kinds or (role != "generator" and role != "retrieval" and config.is_encoder_decoder):
        fault = f"a {config.model_type} model is not {wanted}"
    elif not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        fault = "it has no tokenizer that the `tokenizers` library can load"
    elif Path(name).is_dir() and not any((Path(name) / file).exists() for file in _WEIGHTS):
        fault = f"the folder holds no weights ({_WEIGHTS[0]})"
    elif role in ("generator", "scorer") and mask_id(tokenizer) is None:
        fault = "its tokenizer has no mask token"
    elif role == "scorer" and not any(kind.endswith(("LM", "PreTraining")) for kind in config.architectures or ["LM"]):
        fault = f"it was saved as {config.architectures[0]}, without a masked-language-model head"
    elif role == "writer" and not any(
        kind.endswith(("CausalLM", "LMHeadModel")) for kind in config.architectures or ["CausalLM"]
    ):
        fault = f"it was saved as {config.architectures[0]}, which writes no text"
    elif role == "tagger":
        fault = _tagger_fault(config, settings)
    elif role == "generator":
        set_language(tokenizer, settings.language)
        missing = sorted(set(entity_labels) - tag_ids(tokenizer).keys())
        if settings.generator.trained and missing:
            fault = f"it has no tag for the label {missing[0]}. Unset generator.trained to fine-tune it on this corpus"
    if fault:
        raise InputError(f"{subject}: {fault}.")
    layers = config.num_hidden_layers * (2.3 if config.is_encoder_decoder else 1)
    return int(config.hidden_size * (config.vocab_size + 12 * layers * config.hidden_size))


def _tagger_fault(config: Any, settings: Settings) -> str | None:
    depth = config.num_hidden_layers
    if not any(-depth <= layer < depth for layer in settings.keywords.layers):
        return f"it has {depth} layers, and keywords.layers names none of them"
    labels = list(config.id2label.values())
    if settings.tagger.trained and (cnlc.OUTSIDE not in labels or not all(map(cnlc.is_label, labels))):
        return "its labels are not composite BIO labels. Unset tagger.trained to fine-tune it on this corpus"
    return None
