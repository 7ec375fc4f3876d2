"""A recogniser's layers: an encoder, which may have a layer of composite labels, and a head that finds spans."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

import torch
from torch import nn

from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import Span
from cnl_ray.models.library_types import Transformer
from cnl_ray.models.recognisers import unpadded
from cnl_ray.models.recognisers.encoding import Batch

TAGGER_SUFFIX = "ForTokenClassification"  # of the classes of transformers that have the layer of labels

Classes: TypeAlias = Sequence[tuple[str, ...]]  # each a set of types that share a span; the first is no entity
HeadLogits = TypeVar("HeadLogits")


class Head(nn.Module, ABC, Generic[HeadLogits]):
    """Called with the encoder's last states and the batch, it gives its logits."""

    architecture: ClassVar[str]

    def __init__(self, classes: Classes, **options: float) -> None:
        """`options` are stored with it."""
        super().__init__()
        self.classes, self.options = classes, options

    def encoder_inputs(self, encoder: Transformer, batch: Batch) -> dict[str, torch.Tensor]:
        return batch.inputs

    @abstractmethod
    def loss(self, logits: HeadLogits, sentences: Sequence[Sentence]) -> torch.Tensor:
        """Summed over the words."""

    @abstractmethod
    def spans(self, logits: HeadLogits, lengths: Sequence[int], least: float | None) -> list[list[Span]]:
        """Of each sentence: the spans with a class of this probability or, without `least`, an entity as likeliest."""


class Logits(NamedTuple):
    of_labels: torch.Tensor | None  # [batch, words, labels]
    of_head: object


class Network(nn.Module):
    def __init__(self, encoder: Transformer, head: Head | None) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head
        self.has_labels = type(encoder).__name__.endswith(TAGGER_SUFFIX)

    def forward(self, batch: Batch) -> Logits:
        inputs = self.head.encoder_inputs(self.encoder, batch) if self.head else batch.inputs
        of_labels, states = self._encoded(inputs, is_plain=inputs is batch.inputs)
        if of_labels is not None:
            of_labels = of_labels.take_along_dim(batch.first_subwords[..., None], dim=1).float()
        return Logits(of_labels, self.head and self.head(states, batch))

    def _encoded(self, inputs: dict[str, torch.Tensor], is_plain: bool) -> tuple[torch.Tensor | None, ...]:
        """Of each subword: the labels' logits, and the last states."""
        encoder = self.encoder
        if is_plain and unpadded.suits(encoder):
            states = unpadded.last_states(encoder.base_model, **inputs)
            return encoder.classifier(encoder.dropout(states)) if self.has_labels else None, states
        if not self.has_labels:
            return None, encoder(**inputs).last_hidden_state
        output = encoder(**inputs, output_hidden_states=self.head is not None)
        return output.logits, output.hidden_states[-1] if self.head else None
