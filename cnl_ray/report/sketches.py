"""Summaries of a stream that take the same memory however long it is."""

import heapq
import math
import random
import zlib
from collections.abc import Iterable
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

T = TypeVar("T")


class Sample(Generic[T]):
    """A uniform sample in random order, so that any prefix of it is one too."""

    def __init__(self, size: int, rng: random.Random) -> None:
        self._size, self._rng = size, rng
        self._heap: list[tuple[float, int, T]] = []
        self._seen = 0  # also breaks ties, since items need not be comparable

    def add(self, item: T) -> None:
        self._seen += 1
        keep = heapq.heappush if len(self._heap) < self._size else heapq.heappushpop
        keep(self._heap, (self._rng.random(), self._seen, item))

    def merge(self, other: "Sample[T]") -> None:
        both = [*self._heap, *((rank, self._seen + number, item) for rank, number, item in other._heap)]
        self._heap, self._seen = sorted(both)[-self._size :], self._seen + other._seen

    def items(self) -> list[T]:
        return [item for _, _, item in sorted(self._heap)]


class Seen:
    """A set of strings that turns into a bitmap of their hashes once it outgrows `capacity`."""

    def __init__(self, capacity: int = 250_000, bits: int = 2**27 - 39) -> None:
        self._capacity, self._bits = capacity, bits
        self._keys: set[str] = set()
        self._bitmap = bytearray()

    @property
    def exact(self) -> bool:
        return not self._bitmap

    def add(self, keys: Iterable[str]) -> None:
        if self.exact:
            self._keys.update(keys)
            if len(self._keys) <= self._capacity:
                return
            keys = self._to_bitmap()
        bitmap = self._bitmap
        for place in self._places(keys):
            bitmap[place >> 3] |= 1 << (place & 7)

    def merge(self, other: "Seen") -> None:
        if other.exact:
            return self.add(other._keys)
        keys = self._to_bitmap() if self.exact else ()
        np.frombuffer(self._bitmap, np.uint8)[:] |= np.frombuffer(other._bitmap, np.uint8)
        return self.add(keys)

    def _to_bitmap(self) -> set[str]:
        """Returns the keys, which are still to enter it."""
        keys, self._keys, self._bitmap = self._keys, set(), bytearray(self._bits // 8 + 1)
        return keys

    def count_absent(self, keys: Iterable[str]) -> float:
        """How many of `keys` were never added; from a bitmap, an unbiased estimate. Call it after the last `add`."""
        if self.exact:
            return sum(key not in self._keys for key in keys)
        bitmap = self._bitmap
        # An absent key finds its bit clear only as often as bits are clear.
        return sum(not bitmap[place >> 3] >> (place & 7) & 1 for place in self._places(keys)) / self._clear_share

    def distinct(self) -> int:
        """From a bitmap, by linear counting. Call it after the last `add`."""
        return len(self._keys) if self.exact else round(-self._bits * math.log(self._clear_share))

    def _places(self, keys: Iterable[str]) -> list[int]:
        # CRC rather than hash(), which differs between processes. The number of bits must be prime:
        # a CRC is linear, so its low bits alone spread similar keys too evenly for the estimates.
        return [zlib.crc32(key.encode()) % self._bits for key in keys]

    @cached_property
    def _clear_share(self) -> float:
        filled = int(np.bitwise_count(np.frombuffer(self._bitmap, dtype=np.uint8)).sum())
        return max(self._bits - filled, 1) / self._bits
