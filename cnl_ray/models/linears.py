"""Faster linear layers for fixed weights on an x86 CPU."""

import warnings
from collections.abc import Callable
from functools import partial

import torch

from cnl_ray.models.loading import ONLY_FLOAT32

_USUAL_ROWS = 512


def int8_is_available() -> bool:
    return _is_x86() and not ONLY_FLOAT32.get()


def packing_pays() -> bool:
    """Without AVX-512, the plain product is the faster one from some 64 rows on, and needs no copy of the weights."""
    return _is_x86() and torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def _is_x86() -> bool:
    return torch.backends.quantized.engine in ("x86", "fbgemm") and hasattr(torch.ops.quantized, "linear_dynamic")


class PackedLinear(torch.nn.Module):
    """With the weights laid out for oneDNN once instead of at every call."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), _USUAL_ROWS)
        self._bias = None if bias is None else bias.detach()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self._packed, self._bias, "none", [], "")


class Int8Linear(torch.nn.Module):
    """About twice as fast as float32."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        scales = (weight.detach().abs().amax(1) / 127).clamp_min(1e-8).double()
        zeros = torch.zeros(len(weight), dtype=torch.long)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # deprecated, but no successor is as fast without AVX-512
            quantised = torch.quantize_per_channel(weight.detach(), scales, zeros, 0, torch.qint8)
            self._packed = torch.ops.quantized.linear_prepack(quantised, None)
        self._bias = torch.zeros(len(weight)) if bias is None else bias.detach().clone()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        # The kernel has one scale for the whole input. Scaling each row first keeps one outlier from blurring the rest.
        scale = inputs.abs().amax(-1, keepdim=True).clamp_min_(1e-8)
        rows = (inputs / scale).nan_to_num_()  # the kernel would refuse a NaN, which the scale passes on
        outputs = torch.ops.quantized.linear_dynamic(rows, self._packed, True)
        return torch.addcmul(self._bias, outputs, scale, out=outputs)


def exact_linear(weight: torch.Tensor, bias: torch.Tensor | None) -> Callable[[torch.Tensor], torch.Tensor]:
    if packing_pays():
        return PackedLinear(weight, bias)
    return partial(torch.nn.functional.linear, weight=weight, bias=bias)


def joined(*parts: torch.nn.Linear) -> torch.nn.Linear:
    """One layer that gives the outputs of all, side by side."""
    whole = torch.nn.Linear(1, 1, bias=False)
    whole.weight = torch.nn.Parameter(torch.cat([part.weight for part in parts]), requires_grad=False)
    if parts[0].bias is not None:
        whole.bias = torch.nn.Parameter(torch.cat([part.bias for part in parts]), requires_grad=False)
    return whole


def speed_up_linears(module: torch.nn.Module, int8: bool) -> None:
    """Replaces every linear layer on the CPU. Without `int8`, results stay the same to rounding."""
    for name, child in module.named_children():
        if not isinstance(child, torch.nn.Linear):
            speed_up_linears(child, int8)
        elif child.weight.is_cpu and int8 and int8_is_available():
            setattr(module, name, Int8Linear(child.weight, child.bias))
        elif child.weight.is_cpu and packing_pays():
            setattr(module, name, PackedLinear(child.weight, child.bias))
