"""Stable hashes, so that results depend on the seed and the row, never on which worker met it."""

import hashlib
import json
import random
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def fingerprint(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def seed_for(*values: object) -> int:
    return int(fingerprint(*values)[:15], 16)


def rng_for(*values: object) -> random.Random:
    return random.Random(seed_for(*values))


def sample_stream(items: Iterable[Item], most: int, rng: random.Random) -> list[Item]:
    """All of them in order, or an even sample where there are more."""
    sample: list[Item] = []
    for seen, item in enumerate(items):
        if seen < most:
            sample.append(item)
        elif (slot := rng.randrange(seen + 1)) < most:
            sample[slot] = item
    return sample
