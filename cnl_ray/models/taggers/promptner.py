"""PromptNER (Shen et al., ACL 2023), the paper's model M: each prompt finds one entity's bounds and its type."""

from collections.abc import Sequence
from typing import Any

import torch
from scipy.optimize import linear_sum_assignment
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot

from cnl_ray.core.voting import Span
from cnl_ray.models.batching import pad, padded_inputs
from cnl_ray.models.taggers.recogniser import Recogniser
from cnl_ray.models.training.task import Example

_PROMPTS = 50
_TARGETS = 45  # the gold entities are repeated up to this many, so that several prompts learn each
_LAYERS, _HEADS, _INNER, _DROPOUT = 3, 8, 1024, 0.1
_LOSS_WEIGHT = 2.0
_BOUND_PRIOR = -3.0  # the logit of one word in twenty, which is about how often a word is a given bound

Outputs = tuple[torch.Tensor, torch.Tensor]  # logits: [batch, prompts, classes] and [batch, prompts, words, 2 bounds]


class PromptHead(nn.Module):
    """All that starts at random."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.slots = nn.Parameter(0.02 * torch.randn(2 * _PROMPTS, width))  # those for position, then those for type
        self.identity = nn.Parameter(torch.randn(_PROMPTS, width))
        self.lstm = nn.LSTM(width, width // 2, _LAYERS, batch_first=True, dropout=_DROPOUT, bidirectional=True)
        self.norm = nn.LayerNorm(width)
        self.decoders = nn.ModuleList(
            nn.ModuleList(
                nn.TransformerDecoderLayer(width, _HEADS, _INNER, _DROPOUT, batch_first=True) for _ in range(_LAYERS)
            )
            for _ in ("position", "type")
        )
        self.classify = nn.Linear(width, classes)
        self.of_word, self.of_prompt = nn.Linear(width, 2 * width), nn.Linear(width, 2 * width)
        self.bound = nn.Parameter(torch.randn(2, width) / width**0.5)

    def forward(self, slots: torch.Tensor, words: torch.Tensor, is_word: torch.Tensor) -> Outputs:
        packed = nn.utils.rnn.pack_padded_sequence(words, is_word.sum(1).cpu(), batch_first=True, enforce_sorted=False)
        in_context = nn.utils.rnn.pad_packed_sequence(self.lstm(packed)[0], batch_first=True)[0]
        words = self.norm(words + in_context)  # untrained, the LSTM alone makes all words look alike
        read = []
        for states, layers in zip(slots.chunk(2, 1), self.decoders, strict=True):
            states = states + self.identity
            for layer in layers.children():
                states = layer(states, words, memory_key_padding_mask=~is_word)
            read.append(states)
        pairs = (self.of_prompt(read[0])[:, :, None] + self.of_word(words)[:, None]).tanh().unflatten(-1, (2, -1))
        bounds = (pairs * self.bound.to(pairs.dtype)).sum(-1) + _BOUND_PRIOR
        return self.classify(read[1]).float(), bounds.float().masked_fill(~is_word[:, None, :, None], -1e4)


class PromptModel(nn.Module):
    def __init__(self, encoder: Any, classes: int) -> None:
        super().__init__()
        self.encoder, self.head = encoder, PromptHead(encoder.config.hidden_size, classes)

    def get_input_embeddings(self) -> Any:
        return self.encoder.get_input_embeddings()

    def forward(self, word_of: torch.Tensor, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Outputs:
        """`word_of` has each subword's word, counted from 1, and 0 for the others."""
        size, before = len(input_ids), 2 * _PROMPTS
        inputs = torch.cat([self.head.slots.expand(size, -1, -1), self.get_input_embeddings()(input_ids)], 1)
        places = torch.arange(inputs.shape[1], device=inputs.device)
        is_prompt, is_real = places < before, nn.functional.pad(attention_mask, (before, 0), value=1).bool()
        sees = is_real[:, None, None] & (is_prompt[:, None] | ~is_prompt)  # the sentence does not see the prompts
        # The prompts share the first position, so that the sentence has those that the encoder knows it at.
        first = getattr(self.encoder.embeddings, "padding_idx", -1) + 1
        states = self.encoder(
            inputs_embeds=inputs,
            attention_mask=torch.where(sees, 0.0, -1e4).to(inputs.dtype),
            position_ids=((places - before).clamp(min=0) + first).expand(size, -1),
        ).last_hidden_state
        subwords, counts = states[:, before:], word_of.amax(1)
        words = subwords.new_zeros(size, int(counts.max()) + 1, subwords.shape[-1])
        words = words.scatter_reduce(1, word_of[..., None].expand_as(subwords), subwords, "amax", include_self=False)
        outputs: Outputs = self.head(states[:, :before], words[:, 1:], places[: words.shape[1] - 1] < counts[:, None])
        return outputs


class PromptNer(Recogniser):
    architecture, body_from, fastest_head = "promptner", 0.1, 3e-4

    def build(self, encoder: Any) -> nn.Module:
        return PromptModel(encoder, len(self.classes))

    def loss(self, model: nn.Module, batch: Sequence[Example], device: torch.device) -> torch.Tensor:
        types, bounds = self._outputs(model, batch, device)
        chances = types.detach().softmax(-1).cpu(), bounds.detach().sigmoid().cpu()
        wanted = torch.tensor([self._matched(example, *own) for example, *own in zip(batch, *chances, strict=True)])
        matched = int((wanted[..., 0] > 0).sum())
        weights = [matched / max(wanted[..., 0].numel() - matched, 1) or 1.0, *[1.0] * (len(self.classes) - 1)]
        wanted = wanted.to(device)
        loss = cross_entropy(types.flatten(0, 1), wanted[..., 0].flatten(), torch.tensor(weights, device=device))
        edges = one_hot(wanted[..., 1:], bounds.shape[2]).mT.float()
        by_prompt = binary_cross_entropy_with_logits(bounds, edges, reduction="none").sum((2, 3))
        loss = loss + (by_prompt * (wanted[..., 0] > 0)).sum() / max(matched, 1)
        return _LOSS_WEIGHT * loss * sum(example.weight for example in batch)  # by which the learner divides

    def _matched(self, example: Example, types: torch.Tensor, bounds: torch.Tensor) -> list[list[int]]:
        """For each prompt: its class, and its first and last word."""
        spans = example.sentence.types_by_span().items()
        gold = [[self.classes.index(own), start, end - 1] for (start, end), own in spans if own in self.classes]
        wanted = [[0, 0, 0] for _ in range(_PROMPTS)]
        if gold:
            targets = [gold[index % len(gold)] for index in range(max(_TARGETS, len(gold)))]
            kinds, firsts, lasts = map(list, zip(*targets, strict=True))
            fit = types[:, kinds] + bounds[:, firsts, 0] + bounds[:, lasts, 1]
            for prompt, target in zip(*linear_sum_assignment(fit.nan_to_num().numpy(), maximize=True), strict=True):
                wanted[prompt] = targets[target]
        return wanted

    def _spans(self, batch: list[Example], device: torch.device, least: float | None) -> list[list[Span]]:
        types, bounds = self._outputs(self.model, batch, device)
        parts = (part.tolist() for part in (*types.softmax(-1).max(-1), *bounds.sigmoid().max(2)))
        return [
            [
                Span(probability, first, last + 1, self.classes[kind])
                for probability, kind, certainties, (first, last) in zip(*row, strict=True)
                if kind and first <= last and min(certainties) > self.least_bound
            ]
            for row in zip(*parts, strict=True)
        ]

    def _outputs(self, model: nn.Module, batch: Sequence[Example], device: torch.device) -> Outputs:
        def word_of(example: Example) -> list[int]:
            ends = [*example.targets[1:], len(example.ids) - len(self.subwords.suffix)]
            spans = enumerate(zip(example.targets, ends, strict=True), 1)
            inside = [word for word, (first, end) in spans for _ in range(first, end)]
            return [*[0] * example.targets[0], *inside, *[0] * len(self.subwords.suffix)]

        inputs = padded_inputs([example.ids for example in batch], self.subwords.pad, device)
        outputs: Outputs = model(pad(list(map(word_of, batch)), 0, device), **inputs)
        return outputs
