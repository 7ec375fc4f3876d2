"""A causal language model, not fine-tuned, that writes the sentence which might follow a passage."""

import inspect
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
_GPU_STEPS_A_LOOK = 8  # a GPU stands still while the host looks for finished sentences; it divides _LONGEST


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
        is_renamed = "cache" in inspect.signature(self.model.forward).parameters  # by transformers 5.27
        self.cache_name = "cache" if is_renamed else "past_key_values"
        self.steps_a_look = _GPU_STEPS_A_LOOK if device.type == "cuda" else 1

    def write(self, passages: Sequence[Sequence[str]], seeds: Sequence[int]) -> list[Written]:
        encoded = (self.subwords.encode_prose(words) for words in passages)
        prompts = [
            Prompt(tuple(ids[: bounds[-1]][-_LONGEST_PROMPT:]), seed)
            for (ids, bounds), seed in zip(encoded, seeds, strict=True)
        ]
        # A step has one token a row and reads every weight for it, so batches are as large as their cache allows.
        factor = 1 if self.device.type == "cuda" else 4 if self.model.dtype == torch.float32 else 12
        budget = factor * token_budget(self.device)
        return map_batches(self._write, prompts, [len(prompt.ids) for prompt in prompts], budget)

    def _write(self, prompts: list[Prompt]) -> list[Written]:
        distinct = list(dict.fromkeys(prompt.ids for prompt in prompts))  # each is read once
        inputs = padded_inputs([ids[::-1] for ids in distinct], self.subwords.pad, self.device)
        ids, mask = (values.flip(1) for values in inputs.values())  # padded on the left
        # Each row has its own draws, so its sample does not depend on its neighbours in the batch.
        numbers = [[rng.random() for _ in range(_LONGEST)] for rng in (random.Random(p.seed) for p in prompts)]
        draws = torch.tensor(numbers, dtype=torch.float64, device=self.device)
        written = torch.zeros_like(draws, dtype=torch.long)
        going_on = self._rows([distinct.index(prompt.ids) for prompt in prompts])  # each row's row in the cache
        results: dict[int, Written] = {}
        active, cache = list(range(len(prompts))), None
        for length in range(1, _LONGEST + 1):
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
            options = {self.cache_name: cache, "use_cache": True, "logits_to_keep": 1}
            output = self.model(ids, attention_mask=mask, position_ids=positions, **options)
            best, choices = (part[going_on] for part in output.logits[:, -1].float().topk(self.settings.top_k))
            cumulative = (best / self.settings.temperature).softmax(-1).double().cumsum(-1)
            passed = cumulative[:, :-1] <= draws[:, length - 1, None] * cumulative[:, -1:]
            written[:, length - 1] = choices.gather(1, passed.sum(1, keepdim=True))[:, 0]
            if length % self.steps_a_look == 0:
                ends = map(self._first_end, written[:, :length].tolist())
                results |= {row: end for row, end in zip(active, ends, strict=True) if end}
                if len(results) == len(prompts):
                    break
                if len(places := [place for place, row in enumerate(active) if row not in results]) < len(active):
                    active, kept = [active[place] for place in places], self._rows(places)
                    draws, written, going_on = draws[kept], written[kept], going_on[kept]
            cache = output[self.cache_name]
            if length == 1 or len(going_on) != len(mask):
                cache.batch_select_indices(going_on)
                mask, going_on = mask[going_on], torch.arange(len(active), device=self.device)
            ids, mask = written[:, length - 1, None], torch.nn.functional.pad(mask, (0, 1), value=1)
        return [results[row] for row in range(len(prompts))]

    def _rows(self, rows: list[int]) -> torch.Tensor:
        return torch.tensor(rows, device=self.device)

    def _first_end(self, ids: list[int]) -> Written | None:
        """Among the ids that came since the last look."""
        if not (last := self._result(ids)) and self.subwords.special.isdisjoint(ids[-self.steps_a_look :]):
            return None
        earlier = (self._result(ids[:length]) for length in range(len(ids) - self.steps_a_look + 1, len(ids)))
        return next(filter(None, earlier), last)

    def _result(self, ids: list[int]) -> Written | None:
        if ids[-1] in self.subwords.special:
            return Written(self.subwords.text(ids[:-1]), True)
        text = self.subwords.text(ids)
        if end := self.end_of(text):
            return Written(text[:end], True)
        return Written(text, False) if len(ids) == _LONGEST else None
