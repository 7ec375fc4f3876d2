"""Sentences that are a held-out one with a few words changed, added or dropped, or a piece of one."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

import regex

from cnl_ray.core.filters import text_key

NEAR = 0.8  # of the words
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[^\W_\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+")
_SHORTEST = 5  # words; of fewer, a changed one is another sentence
_SHORTEST_INSIDE = 10  # fewer may stand in a longer sentence by chance
_RUN = _SHORTEST_INSIDE // 2  # words; cut a sentence into such runs, and any piece of it holds a whole one


def _words(tokens: Sequence[str]) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", " ".join(tokens)).casefold())


def _runs(words: list[str], stride: int) -> set[str]:
    return {" ".join(words[start : start + _RUN]) for start in range(0, len(words) - _RUN + 1, stride)}


class NearCopies:
    """Each original is listed under so many of its rarest words that a near copy must have one of them, and under
    its runs."""

    def __init__(self, originals: Iterable[Sequence[str]], share: float = NEAR) -> None:
        self.share = share
        self.originals = {at: words for at, words in enumerate(map(_words, originals)) if len(words) >= _SHORTEST}
        counts = Counter(word for words in self.originals.values() for word in set(words))
        self._by_word: defaultdict[str, list[int]] = defaultdict(list)
        self._by_run: defaultdict[str, list[int]] = defaultdict(list)
        for index, words in self.originals.items():
            for run in _runs(words, _RUN):
                self._by_run[run].append(index)
            for word in set(sorted(words, key=counts.__getitem__)[: len(words) - self._needed(len(words)) + 1]):
                self._by_word[word].append(index)

    def copied(self, tokens: Sequence[str]) -> list[int]:
        """The originals that the sentence nearly is, holds, or is mostly a piece of."""
        words = _words(tokens)
        present = set(words)
        suspects = {index for word in present for index in self._by_word.get(word, ())}
        wholes = {index for run in _runs(words, 1) for index in self._by_run.get(run, ())}
        return [
            index
            for index in suspects | wholes
            if self._matches(self.originals[index], words, present)
            or (index in wholes and self._is_piece(self.originals[index], words))
        ]

    def _is_piece(self, original: list[str], words: list[str]) -> bool:
        """As where the user's text has the same document, split otherwise."""
        longest = SequenceMatcher(None, original, words, autojunk=False).find_longest_match().size
        return longest >= max(_SHORTEST_INSIDE, self._needed(len(words)))

    def _matches(self, original: list[str], words: list[str], present: set[str]) -> bool:
        if sum(map(present.__contains__, original)) < self._needed(len(original)):
            return False
        *blocks, _ = SequenceMatcher(None, original, words, autojunk=False).get_matching_blocks()
        shared = sum(block.size for block in blocks)
        extent = blocks[-1].b + blocks[-1].size - blocks[0].b if len(original) >= _SHORTEST_INSIDE else len(words)
        return shared >= self._needed(max(len(original), extent))

    def _needed(self, length: int) -> int:
        return math.ceil(round(self.share * length, 6))


class HeldOut:
    """Sentences of which nothing may be learnt, from a copy or a near copy."""

    def __init__(self, originals: Iterable[Sequence[str]]) -> None:
        listed = list(originals)
        self._near, self._by_key = NearCopies(listed), defaultdict[int, list[int]](list)
        for index, tokens in enumerate(listed):
            self._by_key[text_key(tokens)].append(index)

    def copies(self, tokens: Sequence[str]) -> tuple[list[int], list[int]]:
        """The places of the originals that the sentence is, and of those that it is near."""
        return self._by_key.get(text_key(tokens), []), self._near.copied(tokens)

    def leaks_in(self, tokens: Sequence[str]) -> bool:
        return any(self.copies(tokens))
