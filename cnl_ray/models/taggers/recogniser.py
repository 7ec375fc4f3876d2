"""Model M: a span classifier on any encoder."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import AutoModel

from cnl_ray.config import RecogniserSettings
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Entity, Sentence
from cnl_ray.core.voting import Span, labelled
from cnl_ray.models.batching import map_batches, pad, padded_inputs, token_budget
from cnl_ray.models.loading import load_for_training, load_tokenizer, position_limit, save_pretrained
from cnl_ray.models.subwords import Subwords
from cnl_ray.models.taggers.span_head import (
    Classes,
    SpanHead,
    load_head,
    part_of,
    read_head,
    save_head,
    scored_spans,
    span_classes,
    span_loss,
)
from cnl_ray.models.taggers.windows import windows
from cnl_ray.models.training.batches import mixed_batches
from cnl_ray.models.training.loop import Course
from cnl_ray.models.training.task import Example, Task

_FEW_SHOT, _LEAST_BOUND = 1000, 0.7  # below that many sentences, PromptNER keeps bounds however unsure


class SpanModel(nn.Module):
    def __init__(self, encoder: Any, classes: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.head: nn.Module = SpanHead(encoder.config.hidden_size, classes)

    def get_input_embeddings(self) -> Any:
        return self.encoder.get_input_embeddings()

    def forward(self, first_subwords: torch.Tensor, **inputs: torch.Tensor) -> torch.Tensor:
        states = self.encoder(**inputs).last_hidden_state
        logits: torch.Tensor = self.head(states.take_along_dim(first_subwords[..., None], dim=1))
        return logits.float()


class Recogniser(Task):
    metric = "log-likelihood a word"
    architecture = "span"
    fastest_head = math.inf  # the highest learning rate that its head bears
    least_bound = 0.0  # of PromptNER

    def __init__(self, name: str, classes: Classes, crossing: bool, dtype: torch.dtype = torch.float32) -> None:
        """`crossing`: whether predicted spans may cross, as they do in the training data."""
        self.classes, self.crossing = list(classes), crossing
        self.tokenizer = load_tokenizer(name)
        self.subwords = Subwords(self.tokenizer)
        self.model = self.build(load_for_training(AutoModel, name, dtype=dtype))
        self.room = position_limit(self.model.encoder.config) - len(self.subwords.prefix + self.subwords.suffix)

    def build(self, encoder: Any) -> nn.Module:
        return SpanModel(encoder, len(self.classes))

    @classmethod
    def load(cls, folder: str, dtype: torch.dtype = torch.float32) -> Recogniser:
        stored, state = read_head(folder)
        recogniser = cls(folder, stored["classes"], stored["crossing"], dtype)
        recogniser.least_bound = stored.get("least_bound", 0.0)
        if cls.architecture == "span":
            recogniser.model.head = load_head(folder, recogniser.model.encoder.config.hidden_size).head
        else:
            recogniser.model.head.load_state_dict(state)
        recogniser.model.head.to(dtype)
        return recogniser

    def save(self, state: dict[str, torch.Tensor], folder: Path) -> None:
        save_pretrained(self.model.encoder, self.tokenizer, part_of(state, "encoder"), folder)
        about = {"architecture": self.architecture, "least_bound": self.least_bound}
        save_head(part_of(state, "head"), self.classes, self.crossing, folder, **about)

    def head_parameters(self) -> list[nn.Parameter]:
        return list(self.model.head.parameters())

    def examples(self, sentence: Sentence) -> list[Example]:
        """One for each window of the sentence. Here `targets` holds each word's first subword."""
        return [example for _, example in self._windows(sentence)]

    def loss(self, model: nn.Module, batch: Sequence[Example], device: torch.device) -> torch.Tensor:
        return span_loss(self._logits(model, batch, device), [example.sentence for example in batch], self.classes)

    def predict(self, sentences: Sequence[Sentence], device: torch.device) -> list[Sentence]:
        found = self.spans(sentences, device)
        return [labelled(sentence, spans, self.crossing) for sentence, spans in zip(sentences, found, strict=True)]

    def spans(
        self, sentences: Sequence[Sentence], device: torch.device, least: float | None = None
    ) -> list[list[Span]]:
        """As `scored_spans` gives them. One that lies in two windows comes twice."""
        self.model.to(device).eval()
        parts = [(index, *window) for index, sentence in enumerate(sentences) for window in self._windows(sentence)]
        examples = [example for _, _, example in parts]
        lengths = [len(example.ids) for example in examples]
        found = map_batches(lambda batch: self._spans(batch, device, least), examples, lengths, token_budget(device))
        scored: list[list[Span]] = [[] for _ in sentences]
        for (index, offset, _), spans in zip(parts, found, strict=True):
            scored[index] += [span.moved(offset) for span in spans]
        return scored

    def _spans(self, batch: list[Example], device: torch.device, least: float | None) -> list[list[Span]]:
        lengths = [example.weight for example in batch]
        return scored_spans(self._logits(self.model, batch, device), lengths, self.classes, least)

    def _windows(self, sentence: Sentence) -> Iterator[tuple[int, Example]]:
        """The sentence whole where it fits the model, else in windows that overlap by half."""
        pieces = [self.subwords.of_word(token)[: self.room] for token in sentence.tokens]
        for start, end in windows(list(map(len, pieces)), self.room) if pieces else ():
            ids, firsts = list(self.subwords.prefix), []
            for piece in pieces[start:end]:
                firsts.append(len(ids))
                ids += piece
            inside = (e for e in sentence.entities if start <= e.start and e.end <= end)
            window = Sentence(sentence.tokens[start:end], tuple(Entity(a - start, b - start, t) for a, b, t in inside))
            yield start, Example(ids + self.subwords.suffix, firsts, len(firsts), window)

    def _logits(self, model: nn.Module, batch: Sequence[Example], device: torch.device) -> torch.Tensor:
        inputs = padded_inputs([example.ids for example in batch], self.subwords.pad, device)
        logits: torch.Tensor = model(pad([example.targets for example in batch], 0, device), **inputs)
        return logits


def recogniser_course(
    name: str,
    settings: RecogniserSettings,
    gold: Sequence[Sentence],
    extra: Sequence[Sentence],
    seed: int,
    kind: type[Recogniser] = Recogniser,
) -> Course[Recogniser]:
    """Each batch is half gold and half `extra`; with no extra, all gold. The last step's weights are kept."""
    torch.manual_seed(seed_for(seed, "recogniser"))
    recogniser = kind(name, span_classes([*gold, *extra]), crossing=any(s.crosses for s in gold))
    recogniser.least_bound = _LEAST_BOUND * (len(gold) >= _FEW_SHOT)
    if kind.body_from:
        rate = min(settings.head_learning_rate or settings.learning_rate, kind.fastest_head)
        settings = settings.model_copy(update={"head_learning_rate": rate})
    halves = [[example for s in side for example in recogniser.examples(s)] for side in (gold, extra or gold)]
    batches = list(itertools.islice(mixed_batches(halves, settings.batch_size, seed), settings.steps_for(len(gold))))
    return Course(recogniser, settings, lambda _: batches, seed)
