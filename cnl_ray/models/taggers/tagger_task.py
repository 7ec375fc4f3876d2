"""Fine-tuning the tagger."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForTokenClassification

from cnl_ray.core import cnlc
from cnl_ray.core.metrics import f1, match_counts
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import consistent
from cnl_ray.models.batching import pad, padded_inputs
from cnl_ray.models.loading import load_for_training, load_tokenizer, position_limit, save_pretrained
from cnl_ray.models.subwords import Subwords
from cnl_ray.models.taggers.span_head import Classes, SpanHead, part_of, save_head, scored_spans, span_loss
from cnl_ray.models.taggers.tagger import TwoHeads
from cnl_ray.models.training.task import IGNORED, Example, Task


class TaggerTask(Task):
    metric = "micro F1"

    def __init__(self, name: str, entity_labels: Sequence[str], span_classes: Classes | None = None) -> None:
        """With `span_classes`, a span head learns beside the composite labels."""
        self.labels, self.classes = [cnlc.OUTSIDE, *entity_labels], span_classes or []
        self.label_ids = {label: index for index, label in enumerate(self.labels)}
        self.tokenizer = load_tokenizer(name)
        self.subwords = Subwords(self.tokenizer)
        self.tagger = load_for_training(
            AutoModelForTokenClassification,
            name,
            id2label=dict(enumerate(self.labels)),
            label2id=self.label_ids,
            ignore_mismatched_sizes=True,
        )
        head = SpanHead(self.tagger.config.hidden_size, len(span_classes)) if span_classes else None
        self.model = TwoHeads(self.tagger, head)

    def example(self, sentence: Sentence) -> Example | None:
        """None where the sentence is too long for the model. Here `targets` holds each word's first subword."""
        ids, bounds = self.subwords.encode(sentence.tokens)
        fits = len(ids) <= position_limit(self.tagger.config)
        return Example(ids, bounds[:-1], len(sentence.tokens), sentence) if fits else None

    def head_parameters(self) -> list[torch.nn.Parameter]:
        pretrained = set(map(id, self.tagger.base_model.parameters()))
        return [parameter for parameter in self.model.parameters() if id(parameter) not in pretrained]

    def loss(self, model: torch.nn.Module, batch: Sequence[Example], device: torch.device) -> torch.Tensor:
        sentences = [example.sentence for example in batch]
        by_word, by_span = self._logits(model, batch, device)
        # A label that no source sentence has cannot be learnt.
        targets = [[self.label_ids.get(label, IGNORED) for label in cnlc.encode(each)] for each in sentences]
        loss = cross_entropy(by_word.flatten(0, 1), pad(targets, IGNORED, device).flatten(), reduction="sum")
        return loss if by_span is None else loss + span_loss(by_span, sentences, self.classes)

    def tally(self, model: torch.nn.Module, batch: Sequence[Example], device: torch.device) -> np.ndarray:
        by_word, by_span = self._logits(model, batch, device)
        lengths = [example.weight for example in batch]
        if by_span is None:
            rows = zip(by_word.argmax(-1).tolist(), lengths, strict=True)
            found = [cnlc.decode([self.labels[i] for i in best[:length]]) for best, length in rows]
        else:
            found = list(map(consistent, scored_spans(by_span, lengths, self.classes)))
        predicted = [Sentence(each.sentence.tokens, entities) for each, entities in zip(batch, found, strict=True)]
        return np.asarray(match_counts([example.sentence for example in batch], predicted).sum(axis=0))

    def score(self, tally: np.ndarray) -> float:
        return float(f1(tally))

    def save(self, state: dict[str, torch.Tensor], folder: Path) -> None:
        save_pretrained(self.tagger, self.tokenizer, part_of(state, "tagger"), folder)
        if self.classes:
            save_head(part_of(state, "span_head"), self.classes, False, folder)

    def _logits(
        self, model: torch.nn.Module, batch: Sequence[Example], device: torch.device
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        inputs = padded_inputs([example.ids for example in batch], self.subwords.pad, device)
        by_word, by_span = model(pad([example.targets for example in batch], 0, device), **inputs)
        return by_word, by_span
