"""The CNLC tagger: an encoder with a linear head over composite labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForTokenClassification

from cnl_ray.core import cnlc
from cnl_ray.core.metrics import f1, match_counts
from cnl_ray.core.sentence import Sentence
from cnl_ray.models.batching import map_batches, pad, padded_inputs, token_budget
from cnl_ray.models.linears import speed_up_linears
from cnl_ray.models.loading import (
    BERTS,
    load_for_inference,
    load_for_training,
    load_tokenizer,
    position_limit,
    save_pretrained,
)
from cnl_ray.models.subwords import Encoded, Subwords
from cnl_ray.models.training import IGNORED, Example, Task


class Tagging(NamedTuple):
    labels: list[str]
    outside: list[float]  # each word's probability of lying in no entity


class Tagger:
    def __init__(self, name: str, device: torch.device) -> None:
        self.model = load_for_inference(AutoModelForTokenClassification, name, device)
        if self.model.config.model_type in BERTS:
            speed_up_linears(self.model, int8=False)
        self.subwords = Subwords(load_tokenizer(name))
        self.device = device

    def fits(self, tokens: Sequence[str]) -> bool:
        return len(self.subwords.encode(tokens).ids) <= position_limit(self.model.config)

    def tag(self, sentences: Sequence[Sequence[str]]) -> list[Tagging]:
        encoded = [self.subwords.encode(tokens) for tokens in sentences]
        return map_batches(self._tag, encoded, [len(item.ids) for item in encoded], token_budget(self.device))

    def _tag(self, batch: list[Encoded]) -> list[Tagging]:
        inputs = padded_inputs([item.ids for item in batch], self.subwords.pad, self.device)
        probabilities = self.model(**inputs).logits.float().softmax(-1).cpu()
        names = self.model.config.id2label
        outside = next(index for index, name in names.items() if name == cnlc.OUTSIDE)
        by_word = [rows[item.bounds[:-1]] for rows, item in zip(probabilities, batch, strict=True)]
        return [Tagging([names[i] for i in rows.argmax(-1).tolist()], rows[:, outside].tolist()) for rows in by_word]


class TaggerTask(Task):
    metric = "micro F1"

    def __init__(self, name: str, entity_labels: Sequence[str]) -> None:
        self.labels = [cnlc.OUTSIDE, *entity_labels]
        self.label_ids = {label: index for index, label in enumerate(self.labels)}
        self.tokenizer = load_tokenizer(name)
        self.subwords = Subwords(self.tokenizer)
        self.model = load_for_training(
            AutoModelForTokenClassification,
            name,
            id2label=dict(enumerate(self.labels)),
            label2id=self.label_ids,
            ignore_mismatched_sizes=True,
        )

    def example(self, sentence: Sentence) -> Example | None:
        """None where the sentence is too long for the model."""
        ids, bounds = self.subwords.encode(sentence.tokens)
        if len(ids) > position_limit(self.model.config):
            return None
        targets = [IGNORED] * len(ids)
        for position, label in zip(bounds, cnlc.encode(sentence), strict=False):
            targets[position] = self.label_ids.get(label, 0)  # only dev has unseen labels, and it is scored by spans
        return Example(ids, targets, len(sentence.tokens), sentence)

    def loss(self, model: torch.nn.Module, batch: Sequence[Example], device: torch.device) -> torch.Tensor:
        targets = pad([example.targets for example in batch], IGNORED, device)
        return cross_entropy(self._logits(model, batch, device).flatten(0, 1), targets.flatten(), reduction="sum")

    def tally(self, model: torch.nn.Module, batch: Sequence[Example], device: torch.device) -> np.ndarray:
        predicted = []
        for example, best in zip(batch, self._logits(model, batch, device).argmax(-1).tolist(), strict=True):
            labels = [self.labels[i] for i, target in zip(best, example.targets, strict=False) if target != IGNORED]
            predicted.append(Sentence(example.sentence.tokens, cnlc.decode(labels)))
        return np.asarray(match_counts([example.sentence for example in batch], predicted).sum(axis=0))

    def score(self, tally: np.ndarray) -> float:
        return float(f1(tally))

    def save(self, state: dict[str, torch.Tensor], folder: Path) -> None:
        save_pretrained(self.model, self.tokenizer, state, folder)

    def _logits(self, model: torch.nn.Module, batch: Sequence[Example], device: torch.device) -> torch.Tensor:
        logits: torch.Tensor = model(**padded_inputs([e.ids for e in batch], self.subwords.pad, device)).logits
        return logits.float()
