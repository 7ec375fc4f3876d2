"""Samples only the words between entities, and copies the entities with their tags, so every output parses."""

import random
import unicodedata
from collections import deque
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch.nn.functional import linear

from cnl_ray.config import GenerationSettings
from cnl_ray.models.generators.bart_steps import BartSteps
from cnl_ray.models.generators.template_codec import TemplateCodec
from cnl_ray.models.library_types import Transformer, TransformerTokenizer
from cnl_ray.models.linears import Int8Linear, int8_is_available, speed_up_linears

# The head's first columns. Every tag counts towards ENTITY, since which entity comes next is known.
_END, _ENTITY = 0, 1


class Draft(NamedTuple):
    source: list[int]
    blocks: list[list[int]]  # the entities, with their tags
    longest: int
    seed: int


class _Row:
    """A draft being written."""

    def __init__(self, draft: Draft, opening: list[int]) -> None:
        self.ids = list(opening)
        self.blocks = deque(draft.blocks)
        self.longest = draft.longest
        self.rng = random.Random(draft.seed)
        self.finished = False


def cut_vocabulary(
    tokenizer: TransformerTokenizer, codec: TemplateCodec, words: Collection[str], size: int
) -> list[int]:
    """The corpus's own subwords, and the first `size` in its scripts: vocabularies list frequent subwords first."""
    scripts = {_script(character) for character in set("".join(words))} | {_script(" "), _script(".")}
    ids = [i for i in range(len(tokenizer)) if i not in codec.subwords.special]
    kept = {i for word in words for i in codec.subwords.of_word(word)} - codec.subwords.special
    in_script = (
        i for i, text in zip(ids, codec.subwords.texts(ids), strict=True) if scripts >= set(map(_script, text))
    )
    return sorted(kept.union(i for i, _ in zip(in_script, range(size), strict=False)))


def _script(character: str) -> str:
    """Punctuation outside ASCII counts as a script of its own, so that a corpus keeps to its own quotes."""
    if character.isascii():
        return "LATIN" if character.isalpha() else "ASCII" if character.isprintable() else "CONTROL"
    return unicodedata.name(character, "").partition(" ")[0] if character.isalpha() else character


class GapSampler:
    def __init__(
        self,
        model: Transformer,
        tokenizer: TransformerTokenizer,
        codec: TemplateCodec,
        words: Collection[str],
        settings: GenerationSettings,
    ) -> None:
        self.model, self.codec, self.settings = model, codec, settings
        self.device = model.device
        vocabulary = cut_vocabulary(tokenizer, codec, words, settings.vocabulary)
        self.columns = [codec.end, codec.end, *vocabulary]
        rows = [*self.columns, *codec.tags.values()]
        weight, bias = model.get_output_embeddings().weight[rows].detach(), model.final_logits_bias[0, rows]
        self.head: Callable[[torch.Tensor], torch.Tensor] = partial(linear, weight=weight, bias=bias)
        if settings.int8 and self.device.type == "cpu" and int8_is_available():
            self.head = Int8Linear(weight, bias)
            speed_up_linears(model.get_encoder(), int8=True)
            speed_up_linears(model.get_decoder(), int8=True)
        opens_word = [piece.startswith(("Ġ", "▁")) for piece in tokenizer.convert_ids_to_tokens(vocabulary)]
        # After an entity comes a new word or the end: the template has words between any two blocks.
        self.barred_after_entity = ~torch.tensor([True, False, *opens_word], device=self.device)

    def sample(self, drafts: Sequence[Draft]) -> list[list[int]]:
        """Each draft's ids after the opening. They lack the end token where the draft ran out of room."""
        steps = BartSteps(self.model, [tuple(draft.source) for draft in drafts], max(draft.longest for draft in drafts))
        rows = [_Row(draft, self.codec.opening) for draft in drafts]
        active = list(rows)
        while active:
            self._extend(active, steps.step([row.ids[steps.lengths[index] :] for index, row in enumerate(active)]))
            for index in reversed(range(len(active))):
                row = active[index]
                if row.finished or len(row.ids) >= row.longest:
                    last = active.pop()
                    if last is not row:
                        steps.move_row(len(active), index)
                        active[index] = last
        return [row.ids[len(self.codec.opening) : row.longest] for row in rows]

    def _extend(self, rows: list[_Row], states: torch.Tensor) -> None:
        scores = self.head(states).float()
        logits, tags = scores[:, : len(self.columns)], scores[:, len(self.columns) :]
        logits[:, _ENTITY] = tags.logsumexp(1)
        pending = torch.tensor([bool(row.blocks) for row in rows], device=self.device)
        logits[pending, _END] = -torch.inf
        logits[~pending, _ENTITY] = -torch.inf
        after_entity = [index for index, row in enumerate(rows) if row.ids[-1] in self.codec.labels]
        logits[after_entity] = logits[after_entity].masked_fill(self.barred_after_entity, -torch.inf)
        best, columns = logits.topk(min(self.settings.top_k, len(self.columns)))
        cumulative = (best / self.settings.temperature).softmax(-1).cumsum(-1)
        # Each row draws from its own generator, so its sample does not depend on its neighbours in the batch.
        draws = torch.tensor([[row.rng.random()] for row in rows], device=self.device) * cumulative[:, -1:]
        picked = columns.gather(1, (cumulative < draws).sum(1, keepdim=True))[:, 0].tolist()
        for row, column in zip(rows, picked, strict=True):
            row.ids += row.blocks.popleft() if column == _ENTITY else [self.columns[column]]
            row.finished = column == _END
