"""The tagger: an encoder with a linear head over composite labels, and optionally a span head beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForTokenClassification

from cnl_ray.core.voting import Span
from cnl_ray.models.batching import map_batches, pad, padded_inputs, token_budget
from cnl_ray.models.linears import speed_up_linears
from cnl_ray.models.loading import BERTS, fastest_dtype, load_for_inference, load_tokenizer, position_limit
from cnl_ray.models.subwords import Encoded, Subwords
from cnl_ray.models.taggers.span_head import NEGLIGIBLE, SETTINGS_FILE, Classes, load_head, scored_spans


class Tagging(NamedTuple):
    labels: list[str]
    certainties: list[float]  # each label's probability
    spans: list[Span] | None  # the span head's reading


class TwoHeads(torch.nn.Module):
    def __init__(self, tagger: Any, span_head: torch.nn.Module | None) -> None:
        super().__init__()
        self.tagger, self.span_head = tagger, span_head

    def get_input_embeddings(self) -> Any:
        return self.tagger.get_input_embeddings()

    def forward(self, first_subwords: torch.Tensor, **inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
        """Logits by word and by span."""
        output, firsts = (
            self.tagger(**inputs, output_hidden_states=self.span_head is not None),
            first_subwords[..., None],
        )
        by_word = output.logits.take_along_dim(firsts, dim=1).float()
        if self.span_head is None:
            return by_word, None
        return by_word, self.span_head(output.hidden_states[-1].take_along_dim(firsts, dim=1)).float()


class Tagger:
    def __init__(self, name: str, device: torch.device) -> None:
        tagger = load_for_inference(AutoModelForTokenClassification, name, device, dtype=fastest_dtype(device))
        self.config, self.device = tagger.config, device
        if self.config.model_type in BERTS:
            speed_up_linears(tagger.base_model, int8=False)  # int8 costs it recall
        self.classes: Classes = []
        head = None
        if Path(name, SETTINGS_FILE).exists():
            head, self.classes, _ = load_head(name, self.config.hidden_size)
            head.to(device, tagger.dtype)
        self.model = TwoHeads(tagger, head)
        self.subwords = Subwords(load_tokenizer(name))

    def fits(self, tokens: Sequence[str]) -> bool:
        return len(self.subwords.encode(tokens).ids) <= position_limit(self.config)

    def tag(self, sentences: Sequence[Sequence[str]]) -> list[Tagging]:
        encoded = [self.subwords.encode(tokens) for tokens in sentences]
        return map_batches(self._tag, encoded, [len(item.ids) for item in encoded], token_budget(self.device))

    def _tag(self, batch: list[Encoded]) -> list[Tagging]:
        inputs = padded_inputs([item.ids for item in batch], self.subwords.pad, self.device)
        by_word, by_span = self.model(pad([item.bounds[:-1] for item in batch], 0, self.device), **inputs)
        certainties, best = (part.tolist() for part in by_word.softmax(-1).max(-1))
        lengths = [len(item.bounds) - 1 for item in batch]
        spans = [None] * len(batch) if by_span is None else scored_spans(by_span, lengths, self.classes, NEGLIGIBLE)
        return [
            Tagging([self.config.id2label[i] for i in best[row][:length]], certainties[row][:length], spans[row])
            for row, length in enumerate(lengths)
        ]
