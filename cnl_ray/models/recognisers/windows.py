"""A sentence's subwords, without torch: whole where they fit an encoder, else in windows that overlap by half."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

from cnl_ray.models.subwords import Encoded, Subwords

_WINDOW_WORDS = 128
_BYTES_A_CHARACTER = 4


class Windows:
    def __init__(self, subwords: Subwords, positions: int) -> None:
        self.subwords, self.room = subwords, positions - len(subwords.prefix + subwords.suffix)

    def fits(self, tokens: Sequence[str]) -> bool:
        return sum(len(self.subwords.of_word(token)) for token in tokens) <= self.room

    def shortened(self, word: str) -> str:
        """One that would fill a window alone, cut so that its neighbours fit beside it."""
        return word if self.fits([word]) else word[: self.room // _BYTES_A_CHARACTER - 1]

    def encode(self, tokens: Sequence[str]) -> Encoded:
        pieces, prefix = self._pieces(tokens), self.subwords.prefix
        bounds = list(accumulate(map(len, pieces), initial=len(prefix)))
        return Encoded([*prefix, *chain(*pieces), *self.subwords.suffix], bounds)

    def bounds(self, tokens: Sequence[str]) -> Iterator[tuple[int, int]]:
        """Of each window, in words."""
        sizes, start, end = list(map(len, self._pieces(tokens))), 0, 0
        while end < len(sizes):
            end = start + sum(used <= self.room for used in accumulate(sizes[start : start + _WINDOW_WORDS]))
            yield start, end
            start += max(1, (end - start) // 2)

    def _pieces(self, tokens: Sequence[str]) -> list[tuple[int, ...]]:
        return [self.subwords.of_word(token)[: self.room] for token in tokens]
