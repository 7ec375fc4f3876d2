"""Fluency: pseudo-log-likelihood (PLL) under a masked language model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import torch
from transformers import AutoModelForMaskedLM

from cnl_ray.models.batching import map_batches, padded_inputs, token_budget
from cnl_ray.models.linears import speed_up_linears
from cnl_ray.models.loading import (
    BERTS,
    default_dtype,
    fastest_dtype,
    load_for_inference,
    load_tokenizer,
    position_limit,
)
from cnl_ray.models.subwords import Subwords

_HEAD_ROWS = 256  # bounds the logits, which are rows times vocabulary

_Output: TypeAlias = dict[str, torch.Tensor]


class _Copy(NamedTuple):
    sentence: int
    ids: list[int]
    masked: range


class Scorer:
    def __init__(self, name: str, stride: int, device: torch.device, int8: bool = False) -> None:
        """With a stride, one pass masks every `stride`-th subword; with 0, one subword, which is exact."""
        # Where the CPU has bf16, it is as fast as int8 and ranks sentences better.
        dtype = torch.float32 if not stride else fastest_dtype(device) if int8 else default_dtype(device)
        self.model = load_for_inference(AutoModelForMaskedLM, name, device, dtype=dtype)
        tokenizer = load_tokenizer(name)
        self.subwords = Subwords(tokenizer)
        self.mask: int = tokenizer.mask_token_id
        self.stride, self.longest = stride, position_limit(self.model.config)
        self.device = device
        self._masked: tuple[torch.Tensor, ...] = ()
        self._head = None
        if self.model.config.model_type in BERTS:
            speed_up_linears(self.model.base_model, int8 and stride > 0 and dtype == torch.float32)
            speed_up_linears(self.model, int8=False)  # the head: little of the work, and in int8 much of the error
            # Past the last attention no position needs another, so the rest runs on the masked ones alone.
            self.model.base_model.encoder.layer[-1].attention.output.register_forward_pre_hook(self._narrow_inputs)
            self._head = self.model.cls if self.model.config.model_type == "bert" else self.model.lm_head
        else:
            self.model.base_model.register_forward_hook(self._narrow_output)

    def fits(self, tokens: Sequence[str]) -> bool:
        return len(self.subwords.encode_prose(tokens).ids) <= self.longest

    def score(self, sentences: Sequence[Sequence[str]]) -> list[float]:
        """The mean log-probability of each sentence's subwords."""
        copies, sizes = [], []
        for index, tokens in enumerate(sentences):
            ids, bounds = self.subwords.encode_prose(tokens)
            first, end = bounds[0], bounds[-1]
            step = min(self.stride or end - first, end - first)
            copies += [_Copy(index, ids, range(start, end, step)) for start in range(first, first + step)]
            sizes.append(end - first)
        totals = [0.0] * len(sentences)
        sums = map_batches(self._score, copies, [len(copy.ids) for copy in copies], token_budget(self.device))
        for copy, value in zip(copies, sums, strict=True):
            totals[copy.sentence] += value
        return [total / size for total, size in zip(totals, sizes, strict=True)]

    def masked_logits(self, rows: Sequence[Sequence[int]], places: Sequence[Sequence[int]]) -> Iterator[torch.Tensor]:
        """For each row's places, once they are masked: [places, vocabulary], in parts."""
        inputs = padded_inputs(rows, self.subwords.pad, self.device)
        pairs = [(row, place) for row, own in enumerate(places) for place in own]
        self._masked = torch.tensor(pairs, device=self.device).unbind(1)
        inputs["input_ids"][self._masked] = self.mask
        if self._head is None:
            return iter(self.model(**inputs).logits[0].split(_HEAD_ROWS))
        return map(self._head, self.model.base_model(**inputs).last_hidden_state[0].split(_HEAD_ROWS))

    def _score(self, batch: list[_Copy]) -> list[float]:
        truth = torch.tensor([copy.ids[place] for copy in batch for place in copy.masked], device=self.device)
        logits = self.masked_logits([copy.ids for copy in batch], [copy.masked for copy in batch])
        parts = zip(logits, truth.split(_HEAD_ROWS), strict=True)
        chosen = torch.cat([part.float().log_softmax(-1).gather(1, ids[:, None])[:, 0] for part, ids in parts])
        return [float(part.sum()) for part in chosen.cpu().double().split([len(copy.masked) for copy in batch])]

    def _narrow_inputs(self, _module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        return tuple(states[self._masked][None] for states in inputs)  # [batch, length, width] -> [1, masked, width]

    def _narrow_output(self, _module: torch.nn.Module, _inputs: object, output: _Output) -> _Output:
        output["last_hidden_state"] = output["last_hidden_state"][self._masked][None]
        return output
