"""From sentences to the examples and tensors that an encoder reads."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch

from cnl_ray.core.sentence import Entity, Sentence
from cnl_ray.models.batching import pad, padded_inputs
from cnl_ray.models.recognisers.windows import Windows
from cnl_ray.models.training.task import Example


class Batch(NamedTuple):
    inputs: dict[str, torch.Tensor]  # the encoder's
    first_subwords: torch.Tensor  # of each word
    word_of: torch.Tensor  # each subword, counted from 1, and 0 for those of no word


class Encoding(Windows):
    """An example's `targets` are the bounds of its words among its `ids`."""

    def whole(self, sentence: Sentence) -> Example:
        return Example(*self.encode(sentence.tokens), len(sentence.tokens), sentence)

    def windows(self, sentence: Sentence) -> Iterator[tuple[int, Example]]:
        """Each with the place of its first word."""
        for start, end in self.bounds(sentence.tokens):
            inside = [Entity(a - start, b - start, name) for a, b, name in sentence.entities if start <= a and b <= end]
            yield start, self.whole(Sentence(sentence.tokens[start:end], tuple(inside)))

    def batch(self, examples: Sequence[Example], device: torch.device) -> Batch:
        inputs = padded_inputs([example.ids for example in examples], self.subwords.pad, device)
        first_subwords = pad([example.targets[:-1] for example in examples], 0, device)
        return Batch(inputs, first_subwords, pad(list(map(_word_of, examples)), 0, device))


def _word_of(example: Example) -> list[int]:
    words = [0] * len(example.ids)
    for word, (first, end) in enumerate(pairwise(example.targets), 1):
        words[first:end] = [word] * (end - first)
    return words
