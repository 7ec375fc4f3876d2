"""A causal language model, not fine-tuned, that writes the sentence which might follow a passage, or as it is asked."""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import torch
from transformers import AutoModelForCausalLM

from cnl_ray.config import WriterSettings
from cnl_ray.models.batching import map_batches, padded_left, token_budget
from cnl_ray.models.generators.causal_steps import steps_of
from cnl_ray.models.library_types import TransformerTokenizer
from cnl_ray.models.loading import fastest_dtype, load_for_inference, load_tokenizer
from cnl_ray.models.subwords import Subwords

_PLACE = "\ue000"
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
        self.dtype = fastest_dtype(device)
        self.steps = steps_of(load_for_inference(AutoModelForCausalLM, name, device, dtype=self.dtype))
        self.subwords = Subwords(tokenizer := load_tokenizer(name))
        self.chat = _chat_frame(tokenizer, settings.prompt)
        self.is_instructed = self.chat is not None
        self.settings, self.end_of, self.device = settings, end_of, device
        self.steps_a_look = _GPU_STEPS_A_LOOK if device.type == "cuda" else 1

    def write(self, passages: Sequence[Sequence[str]], seeds: Sequence[int]) -> list[Written]:
        return self._after(map(self.prompt_ids, passages), seeds)

    def answer(self, requests: Sequence[str], seeds: Sequence[int]) -> list[Written]:
        before, after = self.chat or ((), ())
        return self._after(((*before, *self.subwords.of_text(text), *after) for text in requests), seeds)

    def _after(self, starts: Iterable[tuple[int, ...]], seeds: Sequence[int]) -> list[Written]:
        prompts = [Prompt(ids, seed) for ids, seed in zip(starts, seeds, strict=True)]
        # A step has one token a row and reads every weight for it, so batches are as large as their cache allows.
        factor = 1 if self.device.type == "cuda" else 4 if self.dtype == torch.float32 else 16
        budget = factor * token_budget(self.device)
        return map_batches(self._write, prompts, [len(prompt.ids) for prompt in prompts], budget)

    def prompt_ids(self, words: Sequence[str]) -> tuple[int, ...]:
        ids, bounds = self.subwords.encode_prose(words)
        return tuple(ids[: bounds[-1]][-_LONGEST_PROMPT:])

    def first_logits(self, prompts: Sequence[tuple[int, ...]]) -> torch.Tensor:
        distinct = list(dict.fromkeys(prompts))  # each is read once
        ids, mask = padded_left(distinct, self.subwords.pad, self.device).values()
        return self.steps.start(ids, mask, self._rows(list(map(distinct.index, prompts))), _LONGEST)

    def _write(self, prompts: list[Prompt]) -> list[Written]:
        # Each row has its own draws, so its sample does not depend on its neighbours in the batch.
        numbers = [[rng.random() for _ in range(_LONGEST)] for rng in (random.Random(p.seed) for p in prompts)]
        draws = torch.tensor(numbers, dtype=torch.float64, device=self.device)
        written = torch.zeros_like(draws, dtype=torch.long)
        results: dict[int, Written] = {}
        active, logits = list(range(len(prompts))), self.first_logits([prompt.ids for prompt in prompts])
        for length in range(1, _LONGEST + 1):
            best, choices = logits.float().topk(self.settings.top_k)
            cumulative = (best / self.settings.temperature).softmax(-1).double().cumsum(-1)
            passed = cumulative[:, :-1] <= draws[:, length - 1, None] * cumulative[:, -1:]
            written[:, length - 1] = choices.gather(1, passed.sum(1, keepdim=True))[:, 0]
            if length % self.steps_a_look == 0:
                ends = map(self._first_end, written[:, :length].tolist())
                results |= {row: end for row, end in zip(active, ends, strict=True) if end}
                if len(results) == len(prompts):
                    break
                if len(places := _closed_up([row not in results for row in active])) < len(active):
                    active, kept = [active[place] for place in places], self._rows(places)
                    draws, written = draws[kept], written[kept]
                    self.steps.keep(kept)
            logits = self.steps.step(written[:, length - 1])
        self.steps.cache = None  # the actor may go on to other steps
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


def _chat_frame(tokenizer: TransformerTokenizer, mode: str) -> tuple[list[int], list[int]] | None:
    """The ids around a request, which so stays text. Base models ship a template too, but end no turn of it."""
    if mode == "continue" or not tokenizer.chat_template:
        return None
    turn, options = [{"role": "user", "content": _PLACE}], {"add_generation_prompt": True, "enable_thinking": False}
    before, _, after = tokenizer.apply_chat_template(turn, tokenize=False, **options).partition(_PLACE)
    ended = tokenizer.apply_chat_template([*turn, {"role": "assistant", "content": "Yes."}], tokenize=False)
    if mode == "auto" and str(tokenizer.eos_token) not in ended:
        return None
    if after.rstrip().endswith("<think>"):  # else its thoughts would be taken for the answer
        after += "\n</think>\n\n"
    # An answer that has begun as a list has no preamble.
    return tokenizer.encode(before, add_special_tokens=False), tokenizer.encode(after + "1.", add_special_tokens=False)


def _closed_up(goes_on: Sequence[bool]) -> list[int]:
    """The places that go on. The last ones fill the holes, so the others need not move."""
    count = sum(goes_on)
    last = (place for place in range(count, len(goes_on)) if goes_on[place])
    return [place if goes_on[place] else next(last) for place in range(count)]
