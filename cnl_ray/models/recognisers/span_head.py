"""A head that classifies every span of a sentence, so that nested entities need no tag scheme."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn.functional import cross_entropy

from cnl_ray.core.questions import Lesson
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import Span
from cnl_ray.models.recognisers.encoding import Batch
from cnl_ray.models.recognisers.network import Classes, Head
from cnl_ray.models.training.task import IGNORED

_HIDDEN = 128
_WIDTHS = 32  # spans of more words share one embedding


class SpanHead(Head[torch.Tensor]):
    """One hidden layer over a span's first word, its last, their mean with all between, and its width."""

    architecture = "span"

    def __init__(self, width: int, classes: Classes) -> None:
        super().__init__(classes)
        self.project = nn.Sequential(nn.Dropout(0.1), nn.Linear(width, 3 * _HIDDEN))
        self.by_width = nn.Parameter(torch.zeros(_WIDTHS, _HIDDEN))
        self.classify = nn.Linear(_HIDDEN, len(classes))
        self.classify.bias.data[0] = 5.0  # nearly every span is no entity

    def forward(self, states: torch.Tensor, batch: Batch) -> torch.Tensor:
        return self.of_words(states.take_along_dim(batch.first_subwords[..., None], dim=1)).float()

    def of_words(self, words: torch.Tensor) -> torch.Tensor:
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

    def loss(self, logits: torch.Tensor, sentences: Sequence[Sentence]) -> torch.Tensor:
        targets, weights = torch.full(logits.shape[:3], IGNORED), torch.ones(logits.shape[:3])
        for row, own_weights, sentence in zip(targets, weights, sentences, strict=True):
            row[tuple(torch.triu_indices(len(sentence.tokens), len(sentence.tokens)))] = 0
            for (start, end), types in sentence.types_by_span().items():
                row[start, end - 1] = self.classes.index(types) if types in self.classes else IGNORED
            for (start, end), weight in sentence.weights.items() if isinstance(sentence, Lesson) else ():
                own_weights[start, end - 1] = weight
        losses = cross_entropy(logits.flatten(0, 2), targets.flatten().to(logits.device), reduction="none")
        return (losses * weights.flatten().to(logits.device)).sum()

    def spans(self, logits: torch.Tensor, lengths: Sequence[int], least: float | None) -> list[list[Span]]:
        probabilities, words = logits.float().softmax(-1), torch.arange(logits.shape[1], device=logits.device)
        chosen = probabilities >= (probabilities.amax(-1, keepdim=True) if least is None else least)
        is_word = words < torch.tensor(lengths, device=logits.device)[:, None]
        chosen &= ((words[:, None] <= words) & is_word[:, None])[..., None]
        chosen[..., 0] = False
        places = chosen.nonzero()  # for the whole batch, since the host waits for each transfer
        found: list[list[Span]] = [[] for _ in lengths]
        for (row, first, last, kind), p in zip(places.tolist(), probabilities[places.unbind(1)].tolist(), strict=True):
            found[row].append(Span(p, first, last + 1, self.classes[kind]))
        return found
