"""All that is known of the recognisers and checkpoints that earlier releases stored."""

from collections.abc import Mapping

import torch
from torch import nn

from cnl_ray.models.library_types import Transformer
from cnl_ray.models.recognisers.network import Classes, Head
from cnl_ray.models.recognisers.prompt_head import Outputs, PromptHead
from cnl_ray.models.recognisers.span_head import SpanHead

_HIDDEN, _WIDTHS = 128, 32
_TAGGER_MODULES = {"tagger": "encoder", "span_head": "head"}


class BiaffineHead(SpanHead):
    architecture = "biaffine"

    def __init__(self, width: int, classes: Classes) -> None:
        Head.__init__(self, classes)
        self.start, self.end = (nn.Sequential(nn.Identity(), nn.Linear(width, _HIDDEN), nn.GELU()) for _ in "se")
        self.bilinear = nn.Parameter(torch.zeros(len(classes), _HIDDEN + 1, _HIDDEN + 1))
        self.by_width = nn.Parameter(torch.zeros(_WIDTHS, len(classes)))

    def of_words(self, words: torch.Tensor) -> torch.Tensor:
        starts, ends = (nn.functional.pad(side(words), (0, 1), value=1.0) for side in (self.start, self.end))
        positions = torch.arange(words.shape[1], device=words.device)
        widths = (positions[None] - positions[:, None]).clamp(0, _WIDTHS - 1)
        return torch.einsum("bix,cxy,bjy->bijc", starts, self.bilinear, ends) + self.by_width[widths]


class UnanchoredPromptHead(PromptHead):
    architecture = "unanchored_promptner"

    def __init__(self, width: int, classes: Classes, least_bound: float) -> None:
        Head.__init__(self, classes, least_bound=least_bound)
        self.slots, self.identity, self.bound = (nn.Parameter(torch.zeros(rows, width)) for rows in (100, 50, 2))
        self.lstm = nn.LSTM(width, width // 2, 3, batch_first=True, bidirectional=True)
        self.norm, self.classify = nn.LayerNorm(width), nn.Linear(width, len(classes))
        self.decoders = nn.ModuleList(
            nn.ModuleList(nn.TransformerDecoderLayer(width, 8, 1024, batch_first=True) for _ in range(3)) for _ in "pt"
        )
        self.of_word, self.of_prompt = nn.Linear(width, 2 * width), nn.Linear(width, 2 * width)

    def slot_positions(self, encoder: Transformer, places: torch.Tensor) -> torch.Tensor:
        return torch.zeros_like(places)

    def decode(self, slots: torch.Tensor, words: torch.Tensor, is_word: torch.Tensor) -> Outputs:
        packed = nn.utils.rnn.pack_padded_sequence(words, is_word.sum(1).cpu(), batch_first=True, enforce_sorted=False)
        in_context, _ = nn.utils.rnn.pad_packed_sequence(self.lstm(packed)[0], True, total_length=words.shape[1])
        words, read = self.norm(words + in_context), []
        for states, layers in zip(slots.chunk(2, 1), self.decoders, strict=True):
            states = states + self.identity
            for layer in layers.children():
                states = layer(states, words, memory_key_padding_mask=~is_word)
            read.append(states)
        pairs = (self.of_prompt(read[0])[:, :, None] + self.of_word(words)[:, None]).tanh().unflatten(-1, (2, -1))
        return self.classify(read[1]), (pairs * self.bound).sum(-1) - 3.0


def update_settings(settings: dict[str, object], weights: Mapping[str, torch.Tensor]) -> None:
    """Of `recogniser.json`, which at first named no architecture, and later gave span heads an option of prompts."""
    if settings.get("architecture", "span") == "span":
        settings["architecture"] = "biaffine" if "bilinear" in weights else "span"
        settings.pop("least_bound", None)
    elif "bound" in weights:
        settings["architecture"] = UnanchoredPromptHead.architecture


def rename_weights(weights: dict[str, torch.Tensor]) -> None:
    """Of a checkpoint."""
    for name in list(weights):
        module, _, rest = name.partition(".")
        if module in _TAGGER_MODULES:
            weights[f"{_TAGGER_MODULES[module]}.{rest}"] = weights.pop(name)
