"""A causal language model, not fine-tuned, that writes the sentence which might follow a passage."""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from transformers import AutoModelForCausalLM

from cnl_ray.config import WriterSettings
from cnl_ray.models.batching import map_batches, padded_inputs, token_budget
from cnl_ray.models.linears import speed_up_linears
from cnl_ray.models.loading import fastest_dtype, load_for_inference, load_tokenizer
from cnl_ray.models.subwords import Subwords

_LONGEST = 96  # subwords
_LONGEST_PROMPT = 56  # on a CPU, moving the cache costs as much as the weights


class Prompt(NamedTuple):
    ids: tuple[int, ...]
    seed: int


class Written(NamedTuple):
    text: str
    finished: bool


class Writer:
    def __init__(self, name: str, settings: WriterSettings, end_of: Callable[[str], int | None], device: torch.device):
        """`end_of` gives the length of a text's first sentence, once it is over."""
        self.model = load_for_inference(AutoModelForCausalLM, name, device, dtype=fastest_dtype(device))
        speed_up_linears(self.model, int8=False)  # these models have outliers that int8 turns into nonsense
        self.subwords = Subwords(load_tokenizer(name))
        self.settings, self.end_of, self.device = settings, end_of, device

    def write(self, passages: Sequence[Sequence[str]], seeds: Sequence[int]) -> list[Written]:
        encoded = (self.subwords.encode_prose(words) for words in passages)
        prompts = [
            Prompt(tuple(ids[: bounds[-1]][-_LONGEST_PROMPT:]), seed)
            for (ids, bounds), seed in zip(encoded, seeds, strict=True)
        ]
        # A step has one token a row and reads every weight for it, so batches are large.
        budget = (1 if self.device.type == "cuda" else 12) * token_budget(self.device)
        return map_batches(self._write, prompts, [len(prompt.ids) for prompt in prompts], budget)

    def _write(self, prompts: list[Prompt]) -> list[Written]:
        distinct = list(dict.fromkeys(prompt.ids for prompt in prompts))  # each is read once
        inputs = padded_inputs([ids[::-1] for ids in distinct], self.subwords.pad, self.device)
        ids, mask = (values.flip(1) for values in inputs.values())  # padded on the left
        rngs = [random.Random(prompt.seed) for prompt in prompts]
        written: list[list[int]] = [[] for _ in prompts]
        results: dict[int, Written] = {}
        active, cache = list(range(len(prompts))), None
        going_on = [distinct.index(prompt.ids) for prompt in prompts]  # for each active row, its row in the cache
        while active:
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
            output = self.model(
                ids, attention_mask=mask, position_ids=positions, cache=cache, use_cache=True, logits_to_keep=1
            )
            best, choices = (part[going_on] for part in output.logits[:, -1].float().topk(self.settings.top_k))
            weights = (best / self.settings.temperature).softmax(-1).tolist()
            for row, own_choices, own_weights in zip(active, choices.tolist(), weights, strict=True):
                written[row] += rngs[row].choices(own_choices, own_weights)
                if result := self._result(written[row]):
                    results[row] = result
            rows = [place for row, place in zip(active, going_on, strict=True) if row not in results]
            active, cache = [row for row in active if row not in results], output.cache
            if rows != list(range(len(mask))):
                cache.batch_select_indices(torch.tensor(rows, dtype=torch.long, device=self.device))
            mask, going_on = torch.nn.functional.pad(mask[rows], (0, 1), value=1), list(range(len(active)))
            ids = torch.tensor([written[row][-1:] for row in active], device=self.device)
        return [results[row] for row in range(len(prompts))]

    def _result(self, ids: list[int]) -> Written | None:
        if ids[-1] in self.subwords.special:
            return Written(self.subwords.text(ids[:-1]), True)
        text = self.subwords.text(ids)
        if end := self.end_of(text):
            return Written(text[:end], True)
        return Written(text, False) if len(ids) == _LONGEST else None
