"""A head that classifies every span of a sentence, so that nested entities need no tag scheme."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from cnl_ray.config import FORMAT_VERSION
from cnl_ray.core.errors import InputError
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import Span
from cnl_ray.models.training.task import IGNORED

SETTINGS_FILE = "recogniser.json"
NEGLIGIBLE = 0.02  # a span's probability
_WEIGHTS_FILE = "span_head.safetensors"
_HIDDEN = 128
_WIDTHS = 32  # spans of more words share one embedding

Classes: TypeAlias = Sequence[tuple[str, ...]]


class SpanHead(nn.Module):
    """One hidden layer over a span's first word, its last, their mean with all between, and its width."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Dropout(0.1), nn.Linear(width, 3 * _HIDDEN))
        self.by_width = nn.Parameter(torch.zeros(_WIDTHS, _HIDDEN))
        self.classify = nn.Linear(_HIDDEN, classes)
        self.classify.bias.data[0] = 5.0  # nearly every span is no entity

    def forward(self, words: torch.Tensor) -> torch.Tensor:
        """[batch, words, width] -> [batch, first word, last word, classes]"""
        size, length, _ = words.shape
        first, last = torch.triu_indices(length, length, device=words.device)
        starts, ends, insides = self.project(words).chunk(3, -1)
        sums = nn.functional.pad(insides.float().cumsum(1), (0, 0, 1, 0))
        means = (sums.index_select(1, last + 1) - sums.index_select(1, first)) / (last - first + 1)[:, None]
        hidden = starts.index_select(1, first) + ends.index_select(1, last) + means.to(starts.dtype)
        logits = self.classify(nn.functional.gelu(hidden + self.by_width[(last - first).clamp(max=_WIDTHS - 1)]))
        square = logits.new_zeros(size, length, length, logits.shape[-1])
        square[:, first, last] = logits
        return square


class _BiaffineHead(nn.Module):
    """Only for loading the models that were stored with it."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.start, self.end = (nn.Sequential(nn.Identity(), nn.Linear(width, _HIDDEN), nn.GELU()) for _ in "se")
        self.bilinear = nn.Parameter(torch.zeros(classes, _HIDDEN + 1, _HIDDEN + 1))
        self.by_width = nn.Parameter(torch.zeros(_WIDTHS, classes))

    def forward(self, words: torch.Tensor) -> torch.Tensor:
        starts, ends = (nn.functional.pad(side(words), (0, 1), value=1.0) for side in (self.start, self.end))
        positions = torch.arange(words.shape[1], device=words.device)
        widths = (positions[None] - positions[:, None]).clamp(0, _WIDTHS - 1)
        return torch.einsum("bix,cxy,bjy->bijc", starts, self.bilinear, ends) + self.by_width[widths]


class StoredHead(NamedTuple):
    head: nn.Module
    classes: Classes
    crossing: bool  # whether spans may cross, as they did in the training data


def save_head(state: dict[str, torch.Tensor], classes: Classes, crossing: bool, folder: Path, **more: Any) -> None:
    save_file(state, folder / _WEIGHTS_FILE)
    stored = {"format_version": FORMAT_VERSION, "classes": classes, "crossing": crossing} | more
    (folder / SETTINGS_FILE).write_text(json.dumps(stored), encoding="utf-8")


def read_head(folder: str) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """Its settings and its weights."""
    stored = json.loads(Path(folder, SETTINGS_FILE).read_bytes())
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: format version {stored['format_version']} is newer than this cnl-ray reads.")
    return stored | {"classes": list(map(tuple, stored["classes"]))}, load_file(Path(folder, _WEIGHTS_FILE))


def load_head(folder: str, width: int) -> StoredHead:
    stored, state = read_head(folder)
    head = (_BiaffineHead if "bilinear" in state else SpanHead)(width, len(stored["classes"]))
    head.load_state_dict(state)
    return StoredHead(head.eval(), stored["classes"], stored["crossing"])


def part_of(state: dict[str, Any], module: str) -> dict[str, Any]:
    """A submodule's share of a state dict."""
    return {name.removeprefix(f"{module}."): value for name, value in state.items() if name.startswith(f"{module}.")}


def span_classes(sentences: Iterable[Sentence]) -> Classes:
    """Each set of types that shares a span is one class; the first class is no entity."""
    return [(), *sorted({types for sentence in sentences for types in sentence.types_by_span().values()})]


def span_loss(logits: torch.Tensor, sentences: Sequence[Sentence], classes: Classes) -> torch.Tensor:
    targets = torch.full(logits.shape[:3], IGNORED)
    for row, sentence in zip(targets, sentences, strict=True):
        row[tuple(torch.triu_indices(len(sentence.tokens), len(sentence.tokens)))] = 0
        for (start, end), types in sentence.types_by_span().items():
            row[start, end - 1] = classes.index(types) if types in classes else IGNORED
    return nn.functional.cross_entropy(logits.flatten(0, 2), targets.flatten().to(logits.device), reduction="sum")


def scored_spans(
    logits: torch.Tensor, lengths: Sequence[int], classes: Classes, least: float | None = None
) -> list[list[Span]]:
    """Of each sentence: the spans with a class of this probability or, without `least`, an entity as likeliest."""
    probabilities, words = logits.float().softmax(-1), torch.arange(logits.shape[1], device=logits.device)
    chosen = probabilities >= (probabilities.amax(-1, keepdim=True) if least is None else least)
    is_word = words < torch.tensor(lengths, device=logits.device)[:, None]
    chosen &= ((words[:, None] <= words) & is_word[:, None])[..., None]
    chosen[..., 0] = False
    places = chosen.nonzero()  # for the whole batch, since the host waits for each transfer
    found: list[list[Span]] = [[] for _ in lengths]
    for (row, first, last, kind), p in zip(places.tolist(), probabilities[places.unbind(1)].tolist(), strict=True):
        found[row].append(Span(p, first, last + 1, classes[kind]))
    return found
