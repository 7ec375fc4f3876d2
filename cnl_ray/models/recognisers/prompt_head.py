"""PromptNER (Shen et al., ACL 2023), the paper's model M: each prompt finds one entity's bounds and its type."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot

from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import Span
from cnl_ray.models.library_types import Transformer
from cnl_ray.models.loading import position_limit
from cnl_ray.models.recognisers.encoding import Batch
from cnl_ray.models.recognisers.network import Classes, Head
from cnl_ray.models.recognisers.prompt_layers import HEADS, LAYERS, NEVER, BiLSTM, Bounds, DecoderLayer, rounded_up

_PROMPTS = 50
_REPEATS, _MOST_TARGETS = 4, 45  # several prompts learn each gold entity, and the others learn "none"
_REACH = 0.05  # the share of a sentence that is near a prompt's anchor
_BOUND_AT_ANCHOR, _BOUND_SLOPE = -2.0, 0.5  # an untrained bound's logit, and what it loses with each reach

Outputs = tuple[torch.Tensor, torch.Tensor]  # logits: [batch, prompts, classes] and [batch, prompts, words, 2 bounds]


class PromptHead(Head[Outputs]):
    architecture = "promptner"

    def __init__(self, width: int, classes: Classes, least_bound: float) -> None:
        """`least_bound` is the probability that both bounds of a span must pass."""
        super().__init__(classes, least_bound=least_bound)
        self.slots = nn.Parameter(0.02 * torch.randn(2 * _PROMPTS, width))  # those for position, then those for type
        self.identity = nn.Parameter(0.02 * torch.randn(_PROMPTS, width))
        self.context = BiLSTM(width)
        self.decoders = nn.ModuleList(
            nn.ModuleList(DecoderLayer(width) for _ in range(LAYERS)) for _ in ("position", "type")
        )
        self.classify = nn.Linear(width, len(classes))
        self.bounds = Bounds(width)

    def encoder_inputs(self, encoder: Transformer, batch: Batch) -> dict[str, torch.Tensor]:
        """The prompts, and then the sentence."""
        ids, mask = batch.inputs["input_ids"], batch.inputs["attention_mask"]
        more = min(rounded_up(ids.shape[1]), position_limit(encoder.config)) - ids.shape[1]
        ids, mask = (nn.functional.pad(each, (0, more)) for each in (ids, mask))
        size, before = len(ids), len(self.slots)
        inputs = torch.cat([self.slots.expand(size, -1, -1), encoder.get_input_embeddings()(ids)], 1)
        places = torch.arange(inputs.shape[1], device=inputs.device)
        is_prompt, is_real = places < before, nn.functional.pad(mask, (before, 0), value=1).bool()
        sees = is_real[:, None, None] & (is_prompt[:, None] | ~is_prompt)  # the sentence does not see the prompts
        # The sentence starts again at the first position, where the encoder knows it.
        positions = torch.where(is_prompt, self.slot_positions(encoder, places), places - before)
        first = getattr(encoder.embeddings, "padding_idx", -1) + 1
        return {
            "inputs_embeds": inputs,
            "attention_mask": torch.where(sees, 0.0, NEVER).to(inputs.dtype),
            "position_ids": (positions + first).expand(size, -1),
        }

    def slot_positions(self, encoder: Transformer, places: torch.Tensor) -> torch.Tensor:
        """One each, which is what tells them apart at the start."""
        return places % position_limit(encoder.config)

    def forward(self, states: torch.Tensor, batch: Batch) -> Outputs:
        word_of, counts = batch.word_of, batch.word_of.amax(1)
        subwords = states.narrow(1, len(self.slots), word_of.shape[1])
        words = subwords.new_zeros(len(states), rounded_up(int(counts.max())) + 1, subwords.shape[-1])
        words = words.scatter_reduce(1, word_of[..., None].expand_as(subwords), subwords, "amax", include_self=False)
        words, is_word = words[:, 1:], torch.arange(words.shape[1] - 1, device=words.device) < counts[:, None]
        types, bounds = self.decode(states[:, : len(self.slots)], words, is_word)
        return types.float(), bounds.float().masked_fill(~is_word[:, None, :, None], NEVER)

    def decode(self, slots: torch.Tensor, words: torch.Tensor, is_word: torch.Tensor) -> Outputs:
        counts = is_word.sum(1)
        words, far = self.context(words, counts), _from_anchors(counts, words.shape[1])
        slopes = 2 ** (1 - torch.arange(HEADS, dtype=far.dtype, device=far.device) / 2)  # some heads see further
        bias = (-far[:, None] * slopes[:, None, None]).masked_fill(~is_word[:, None, None], NEVER)
        read = []
        for own, layers in zip(slots.chunk(2, 1), self.decoders, strict=True):
            states = first = own + self.identity
            for layer in layers.children():
                states = layer(states, first, words, bias)
            read.append(states)
        prior = _BOUND_AT_ANCHOR - _BOUND_SLOPE * far[..., None]
        return self.classify(read[1]), self.bounds(read[0], words, counts) + prior

    def loss(self, logits: Outputs, sentences: Sequence[Sentence]) -> torch.Tensor:
        types, bounds = logits
        chances = types.detach().softmax(-1).cpu(), bounds.detach().sigmoid().cpu()
        wanted = torch.tensor([self._matched(*own) for own in zip(sentences, *chances, strict=True)])
        wanted = wanted.to(types.device)
        edges = one_hot(wanted[..., 1:], bounds.shape[2]).mT.float()
        by_prompt = binary_cross_entropy_with_logits(bounds, edges, reduction="none").sum((2, 3))
        of_types = cross_entropy(types.flatten(0, 1), wanted[..., 0].flatten(), reduction="sum")
        return of_types + (by_prompt * (wanted[..., 0] > 0)).sum()

    def _matched(self, sentence: Sentence, types: torch.Tensor, bounds: torch.Tensor) -> list[list[int]]:
        """For each prompt: its class, and its first and last word."""
        from scipy.optimize import linear_sum_assignment  # takes a second, and only this training needs it

        spans = sentence.types_by_span().items()
        gold = [[self.classes.index(own), start, end - 1] for (start, end), own in spans if own in self.classes]
        wanted = [[0, 0, 0] for _ in range(_PROMPTS)]
        if gold:
            targets = (gold * _REPEATS)[: max(_MOST_TARGETS, len(gold))]
            kinds, firsts, lasts = map(list, zip(*targets, strict=True))
            fit = types[:, kinds] + bounds[:, firsts, 0] + bounds[:, lasts, 1]
            for prompt, target in zip(*linear_sum_assignment(fit.nan_to_num().numpy(), maximize=True), strict=True):
                wanted[prompt] = targets[target]
        return wanted

    def spans(self, logits: Outputs, lengths: Sequence[int], least: float | None) -> list[list[Span]]:
        """A prompt has one answer, whatever `least` is."""
        types, bounds = logits
        parts = (part.tolist() for part in (*types.softmax(-1).max(-1), *bounds.sigmoid().max(2)))
        return [
            [
                Span(probability, first, last + 1, self.classes[kind])
                for probability, kind, certainties, (first, last) in zip(*row, strict=True)
                if kind and first <= last and min(certainties) > self.options["least_bound"]
            ]
            for row in zip(*parts, strict=True)
        ]


def _from_anchors(counts: torch.Tensor, length: int) -> torch.Tensor:
    """[batch, prompts, words]: the distance in reaches to each prompt's anchor. Those are spread evenly.

    Without anchors, all prompts soon become alike and find the same entity.
    """
    places, prompts = (torch.arange(size, device=counts.device).float() + 0.5 for size in (length, _PROMPTS))
    sizes = counts[:, None, None].float()
    return (places - prompts[:, None] / _PROMPTS * sizes).abs() / (_REACH * sizes).clamp(min=1)
