"""Loading and saving Hugging Face models the same way everywhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoTokenizer

CPU = torch.device("cpu")
BERTS = ("bert", "roberta", "xlm-roberta")  # one layout of layers, which the fast paths know
OWN_KERNELS = {"use_kernels": False}  # else, on a GPU, transformers fetches compiled code from the hub
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
ONLY_FLOAT32 = ContextVar("only_float32", default=False)

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def best_device() -> torch.device:
    return prepared(torch.device("cuda" if torch.cuda.is_available() else "cpu"))


def prepared(device: torch.device) -> torch.device:
    if device.type == "cuda":
        torch.set_float32_matmul_precision("high")  # TF32
        torch.backends.cuda.enable_cudnn_sdp(False)  # it builds a plan for every new shape, and ours rarely repeat
    return device


@contextmanager
def in_float32() -> Iterator[None]:
    """Models that load meanwhile take no faster type, so that they can serve as a reference."""
    token = ONLY_FLOAT32.set(True)
    try:
        yield
    finally:
        ONLY_FLOAT32.reset(token)


def fastest_dtype(device: torch.device) -> torch.dtype:
    if ONLY_FLOAT32.get():
        return torch.float32
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    features = torch.cpu.get_capabilities()
    return torch.bfloat16 if features.get("avx512_bf16") or features.get("amx_bf16") else torch.float32


def default_dtype(device: torch.device) -> torch.dtype:
    """On a CPU, most models stay in float32, from which int8 is made."""
    return fastest_dtype(device) if device.type == "cuda" else torch.float32


def training_dtype(precision: str, device: torch.device) -> torch.dtype:
    return _DTYPES.get(precision) or fastest_dtype(device)


def at_revision(name: str) -> tuple[str, str]:
    """A hub model may be named with its revision, as `owner/name@commit`."""
    repository, _, revision = (name, "", "") if Path(name).exists() else name.partition("@")
    return repository, revision or "main"


def pretrained(kind: Any, name: str, **options: Any) -> Any:
    repository, revision = at_revision(name)
    return kind.from_pretrained(repository, revision=revision, **options)


def load_tokenizer(name: str) -> Any:
    return pretrained(AutoTokenizer, name)


def load_for_inference(kind: Any, name: str, device: torch.device, **options: Any) -> Any:
    return pretrained(kind, name, **OWN_KERNELS | {"dtype": default_dtype(device)} | options).to(device).eval()


def load_for_training(kind: Any, name: str, **options: Any) -> Any:
    return pretrained(kind, name, **OWN_KERNELS | {"dtype": torch.float32} | options)


def save_pretrained(model: Any, tokenizer: Any, state: dict[str, torch.Tensor], folder: Path) -> None:
    model.save_pretrained(folder, state_dict=dict(state))
    tokenizer.save_pretrained(folder)


def position_limit(config: Any) -> int:
    """The longest input, with room for the two positions that RoBERTa's family reserves."""
    return int(getattr(config, "max_position_embeddings", None) or 512) - 2
