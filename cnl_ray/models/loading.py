"""Loading and saving Hugging Face models the same way everywhere."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

import torch
import transformers
from transformers import AutoTokenizer

from cnl_ray.models.library_types import AutoClass, Transformer, TransformerConfig, TransformerTokenizer

CPU = torch.device("cpu")
BERTS = ("bert", "roberta", "xlm-roberta")  # one layout of layers, which the fast paths know
OWN_KERNELS = {"use_kernels": False}  # else, on a GPU, transformers fetches compiled code from the hub
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
ONLY_FLOAT32 = ContextVar("only_float32", default=False)
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"  # else a hub model's .bin weights are converted by a service
_LOADING = threading.RLock()


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def prepared(device: torch.device) -> torch.device:
    """Sets switches of the whole process, so it is for our own processes and never for a caller's."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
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


@contextmanager
def _alone_and_quiet() -> Iterator[None]:
    """transformers imports and patches modules while it loads, which two threads at once would leave broken.

    Only this thread is silenced: the others may be a caller's.
    """
    ours, callers_hook = threading.get_ident(), None

    def is_heard(record: logging.LogRecord) -> bool:
        return record.thread != ours or record.levelno >= logging.ERROR

    def bar(make: Callable[..., object], arguments: tuple[object, ...], options: dict[str, object]) -> object:
        if threading.get_ident() == ours:
            return make(*arguments, **options | {"disable": True})
        return callers_hook(make, arguments, options) if callers_hook else make(*arguments, **options)

    with _LOADING, ExitStack() as undo:
        if _NO_CONVERSION not in os.environ:
            os.environ[_NO_CONVERSION] = "1"
            undo.callback(os.environ.pop, _NO_CONVERSION, None)
        callers_hook = transformers.logging.set_tqdm_hook(bar)
        undo.callback(transformers.logging.set_tqdm_hook, callers_hook)
        for handler in transformers.logging.get_logger().handlers:
            handler.addFilter(is_heard)
            undo.callback(handler.removeFilter, is_heard)
        yield


def pretrained(kind: AutoClass, name: str, **options: object) -> Transformer | TransformerConfig | TransformerTokenizer:
    repository, revision = at_revision(name)
    with _alone_and_quiet():
        return kind.from_pretrained(repository, revision=revision, **options)


def load_tokenizer(name: str) -> TransformerTokenizer:
    return pretrained(AutoTokenizer, name)


def load_for_inference(kind: AutoClass, name: str, device: torch.device, **options: object) -> Transformer:
    return pretrained(kind, name, **OWN_KERNELS | {"dtype": default_dtype(device)} | options).to(device).eval()


def load_and_cast(kind: AutoClass, name: str, device: torch.device, dtype: torch.dtype) -> Transformer:
    """For a caller's process: transformers makes the type that it loads in the default of every thread meanwhile."""
    with _LOADING:
        exact = torch.promote_types(torch.get_default_dtype(), torch.float32)
        model = load_for_inference(kind, name, CPU, dtype=exact)
    for key, tensor in (*model.named_parameters(), *model.named_buffers()):
        if tensor.is_floating_point() and not key.endswith("inv_freq"):  # rotary positions need all their digits
            tensor.data = tensor.data.to(dtype)
    return model.to(device)


def load_for_training(kind: AutoClass, name: str, **options: object) -> Transformer:
    return pretrained(kind, name, **OWN_KERNELS | {"dtype": torch.float32} | options)


def save_pretrained(
    model: Transformer, tokenizer: TransformerTokenizer, state: dict[str, torch.Tensor], folder: Path
) -> None:
    with _alone_and_quiet():
        model.save_pretrained(folder, state_dict=dict(state))
        tokenizer.save_pretrained(folder)


def position_limit(config: TransformerConfig) -> int:
    """The longest input, with room for the two positions that RoBERTa's family reserves."""
    return int(getattr(config, "max_position_embeddings", None) or 512) - 2
