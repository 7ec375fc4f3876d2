"""LoRA: a model's weights stay as they are, and a product of low rank learns beside each linear layer."""

import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import torch
from safetensors.torch import save_file
from torch import nn

from cnl_ray.core.errors import InputError
from cnl_ray.models.library_types import Transformer, TransformerTokenizer
from cnl_ray.models.linears import Int8Linear, exact_linear, int8_is_available
from cnl_ray.models.loading import CPU, save_pretrained, training_dtype

FOLDER = "adapter"
_CONFIG_FILE, _WEIGHTS_FILE, _PREFIX = "adapter_config.json", "adapter_model.safetensors", "base_model.model."
_DOWN, _UP = ".lora_A.weight", ".lora_B.weight"
_NOISE = 1 << 23  # elements

Weights: TypeAlias = dict[str, torch.Tensor]
_Context: TypeAlias = Any  # autograd's, which takes any attribute


class AdaptedLinear(nn.Module):
    """Its weights have the names of the plain layer's and of peft's."""

    def __init__(self, plain: nn.Linear, rank: int) -> None:
        super().__init__()
        self.weight, self.bias = plain.weight, plain.bias
        self.lora_A = nn.Linear(plain.in_features, rank, bias=False)
        self.lora_B = nn.Linear(rank, plain.out_features, bias=False)
        nn.init.zeros_(self.lora_B.weight)
        self.rounds_gradients = False
        self._frozen: _Frozen | None = None

    @property
    def is_whole_on_cpu(self) -> bool:
        is_spread = hasattr(self.weight, "ds_id")  # by ZeRO-3, which gathers a weight only while its layer is called
        return not is_spread and self.weight.is_cpu

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if not self.is_whole_on_cpu:
            return nn.functional.linear(inputs, self.weight, self.bias) + self.lora_B(self.lora_A(inputs))
        inputs = for_products(inputs)
        if not self._frozen or self._frozen.dtype != inputs.dtype:
            self._frozen = _Frozen(self, inputs.dtype)
        down, up = self.lora_A.weight.to(inputs.dtype), self.lora_B.weight.T.contiguous().to(inputs.dtype)
        return _Product.apply(inputs.flatten(0, -2), down, up, self._frozen).unflatten(0, inputs.shape[:-1])


def for_products(inputs: torch.Tensor) -> torch.Tensor:
    return inputs.to(torch.get_autocast_dtype("cpu")) if torch.is_autocast_enabled("cpu") else inputs


class _Frozen:
    """A frozen layer for either pass. The backward one takes no memory before it runs."""

    def __init__(self, layer: AdaptedLinear, dtype: torch.dtype) -> None:
        weight, bias = layer.weight, layer.bias
        self.weight, self.dtype, self._is_rounded = weight, dtype, layer.rounds_gradients
        self.there = exact_linear(weight.to(dtype), None if bias is None else bias.to(dtype))
        self._zeros = None if bias is None else torch.zeros(weight.shape[1], dtype=dtype)

    @cached_property
    def back(self) -> Callable[[torch.Tensor], torch.Tensor]:
        if self._is_rounded:
            return Int8Linear(self.weight.T.contiguous(), None)
        return exact_linear(self.weight.to(self.dtype).T, self._zeros)


class _Product(torch.autograd.Function):
    """Both passes, each adding the adapter's part in place.

    oneDNN compiles every product anew for each batch's number of rows. So the passes share theirs: `up` is laid out
    as `down` is, and the backward pass has a bias too.
    """

    @staticmethod
    def forward(
        context: _Context, rows: torch.Tensor, down: torch.Tensor, up: torch.Tensor, frozen: _Frozen
    ) -> torch.Tensor:
        narrow = rows @ down.T
        context.save_for_backward(rows, narrow, down, up)
        context.frozen = frozen
        return frozen.there(rows).addmm_(narrow, up)

    @staticmethod
    def backward(context: _Context, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (rows, narrow, down, up), gradient = context.saved_tensors, gradients[0].contiguous()
        of_narrow = gradient @ up.T
        of_rows = context.frozen.back(gradient).addmm_(of_narrow, down) if context.needs_input_grad[0] else None
        return of_rows, of_narrow.T @ rows, narrow.T @ gradient, None


class _CheapDropout(nn.Dropout):
    """Cuts each mask from one long one, since drawing it anew costs a CPU a tenth of a step."""

    _noise: dict[tuple[float, torch.dtype], torch.Tensor] = {}  # noqa: RUF012

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if not self.training or not inputs.is_cpu or not 0 < self.p < 1 or 2 * inputs.numel() > _NOISE:
            return super().forward(inputs)
        if (key := (self.p, inputs.dtype)) not in self._noise:
            kept = torch.rand(_NOISE, generator=torch.Generator().manual_seed(0)) >= self.p
            self._noise[key] = (kept / (1 - self.p)).to(inputs.dtype)
        start = int(torch.randint(_NOISE - inputs.numel(), ()))
        return inputs * self._noise[key][start : start + inputs.numel()].view(inputs.shape)


def attach(model: Transformer, rank: int) -> None:
    """Freezes all that is pretrained, and adapts the linear layers in its stacks of layers. The caller seeds torch."""
    model.base_model.requires_grad_(False)
    stacks = tuple(f"{name}." for name, module in model.named_modules() if isinstance(module, nn.ModuleList))
    for name, module in list(model.named_modules()):
        if name.startswith(stacks) and isinstance(module, nn.Linear):
            model.set_submodule(name, AdaptedLinear(module, rank))
        elif type(module) is nn.Dropout:  # the attention would draw its own masks, so it goes without
            model.set_submodule(name, _CheapDropout(0.0 if name.endswith("self.dropout") else module.p))
    if not torch.cuda.is_available():
        model.set_attn_implementation("eager")  # on a CPU, the fused kernel's backward pass takes several times as long
    if not is_adapted(model):
        raise InputError(f"{model.name_or_path}: has no linear layers that adapters fit. Set its adapter_rank to 0.")


def rounding_pays(precision: str) -> bool:
    return precision == "auto" and training_dtype(precision, CPU) == torch.float32 and int8_is_available()


def round_gradients(model: nn.Module) -> None:
    """The backward pass crosses the frozen layers in 8 bits. The forward one has outliers that would not bear it."""
    for module in model.modules():
        if isinstance(module, AdaptedLinear):
            module.rounds_gradients, module._frozen = True, None


def is_adapted(model: nn.Module) -> bool:
    return any(isinstance(module, AdaptedLinear) for module in model.modules())


def save(model: Transformer, tokenizer: TransformerTokenizer, state: Weights, folder: Path) -> None:
    """As a plain Hugging Face folder. Adapters are merged in, and lie alone in a subfolder, as peft loads them."""
    if adapter := {name: value.contiguous() for name, value in state.items() if name.endswith((_DOWN, _UP))}:
        layers = [name.removesuffix(_DOWN) for name in adapter if name.endswith(_DOWN)]
        rank, state = len(adapter[layers[0] + _DOWN]), _merged(state, layers)
        config = {"peft_type": "LORA", "r": rank, "lora_alpha": rank, "target_modules": layers}
        (folder / FOLDER).mkdir(parents=True, exist_ok=True)
        save_file({_PREFIX + name: value for name, value in adapter.items()}, folder / FOLDER / _WEIGHTS_FILE)
        (folder / FOLDER / _CONFIG_FILE).write_text(json.dumps(config), encoding="utf-8")
    save_pretrained(model, tokenizer, state, folder)


def _merged(state: Weights, layers: list[str]) -> Weights:
    plain = dict(state)
    for layer in layers:
        change = plain.pop(layer + _UP).float() @ plain.pop(layer + _DOWN).float()
        plain[f"{layer}.weight"] = (plain[f"{layer}.weight"].float() + change).half()
    return halved(plain)


def halved(state: Weights) -> Weights:
    """In float16, which is finer than the bfloat16 or the 8 bits that they are mostly run in."""
    halves = {value.data_ptr(): value.half() for value in state.values()}  # so that tied weights stay tied
    return {name: halves[value.data_ptr()] if value.is_floating_point() else value for name, value in state.items()}
