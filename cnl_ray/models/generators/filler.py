"""A masked language model, not fine-tuned, that puts other words in the place of some."""

import random
import unicodedata
from collections.abc import Callable, Container, Sequence
from functools import cache
from typing import NamedTuple

import regex
import torch

from cnl_ray.core.splitting import UNSPACED
from cnl_ray.models.batching import map_batches, token_budget
from cnl_ray.models.scorer import Scorer

_ROUNDS = 3  # neighbouring holes are filled in different passes, so that each new word sees the others
_LOOKED_AT = 200  # of the likeliest subwords, most of which are no words or not of the right shape
_WORD = regex.compile(r"[\p{L}\p{M}]+")


class Passage(NamedTuple):
    """`pieces` make up the text, each with the space before it, if any."""

    pieces: list[str]
    holes: list[int]
    rng: random.Random


class Filler:
    def __init__(self, name: str, top_k: int, stop_words: Container[str], device: torch.device) -> None:
        self.model, self.top_k, self.stop_words = Scorer(name, 1, device, int8=True), top_k, stop_words
        self.word_of: Callable[[int], str] = cache(self._word_of)

    def fits(self, passage: Passage) -> bool:
        return len(self._masked(passage.pieces, passage.holes)[0]) <= self.model.longest

    def fill(self, passages: Sequence[Passage]) -> None:
        """Changes their pieces. A hole for which the model has no other word keeps its own."""
        for turn in range(_ROUNDS):
            due = [(passage, holes) for passage in passages if (holes := passage.holes[turn::_ROUNDS])]
            inputs = [self._masked(passage.pieces, holes) for passage, holes in due]
            lengths, budget = [len(ids) for ids, _ in inputs], token_budget(self.model.device)
            for (passage, holes), offers in zip(due, map_batches(self._offers, inputs, lengths, budget), strict=True):
                for hole, own in zip(holes, offers, strict=True):
                    old = passage.pieces[hole].lstrip()
                    new = self._draw(old, own, passage) or old
                    passage.pieces[hole] = passage.pieces[hole].removesuffix(old) + new

    def _masked(self, pieces: Sequence[str], holes: Sequence[int]) -> tuple[list[int], list[int]]:
        subwords, places = self.model.subwords, []
        ids = list(subwords.prefix)
        for before, after in zip([-1, *holes], [*holes, len(pieces)], strict=True):
            ids += subwords.of_text(text) if (text := "".join(pieces[before + 1 : after])) else ()
            places.append(len(ids))
            ids.append(self.model.mask)
        return ids[:-1] + subwords.suffix, places[:-1]

    def _offers(self, batch: list[tuple[list[int], list[int]]]) -> list[list[list[tuple[int, float]]]]:
        offers: list[list[tuple[int, float]]] = []
        for logits in self.model.masked_logits(*zip(*batch, strict=True)):
            chances, ids = logits.float().softmax(-1).topk(min(_LOOKED_AT, logits.shape[-1]))
            offers += [list(zip(*row, strict=True)) for row in zip(ids.tolist(), chances.tolist(), strict=True)]
        each = iter(offers)
        return [[next(each) for _ in places] for _, places in batch]

    def _draw(self, old: str, offers: list[tuple[int, float]], passage: Passage) -> str | None:
        text, fitting = "".join(passage.pieces).casefold(), dict[str, float]()
        for subword, chance in offers:
            word = self.word_of(subword)
            if word and chance and _shape(word) == _shape(old) and word.casefold() not in text:
                fitting[word] = chance
                if len(fitting) == self.top_k:
                    break
        return passage.rng.choices([*fitting], [*fitting.values()])[0] if fitting else None

    def _word_of(self, subword: int) -> str:
        """Empty unless it is a content word by itself."""
        word = self.model.subwords.text([subword]).strip().removeprefix("##")
        if not _WORD.fullmatch(word) or word.casefold() in self.stop_words or len(word) < 2:
            return ""
        return word if UNSPACED.match(word) or self.model.subwords.of_word(word) == (subword,) else ""


def _shape(word: str) -> tuple[bool, bool, str]:
    """Its case and its script."""
    return word[0].isupper(), word.isupper(), unicodedata.name(word[0], "").partition(" ")[0]
