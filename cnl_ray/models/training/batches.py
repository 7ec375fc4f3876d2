"""The order in which a training meets its examples."""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence

from cnl_ray.core.seeding import rng_for
from cnl_ray.models.training.task import Example

_POOLED_BATCHES = 32


def length_pooled_batches(
    examples: Sequence[Example], length: Callable[[Example], int], size: int, rng: random.Random
) -> list[list[Example]]:
    """One epoch in random order, with batches drawn from small sorted pools to spare padding."""
    shuffled = rng.sample(examples, len(examples))
    batches = []
    for start in range(0, len(shuffled), size * _POOLED_BATCHES):
        pool = sorted(shuffled[start : start + size * _POOLED_BATCHES], key=length)
        batches += [pool[first : first + size] for first in range(0, len(pool), size)]
    rng.shuffle(batches)
    return batches


def mixed_batches(halves: Sequence[list[Example]], size: int, seed: int) -> Iterator[list[Example]]:
    """Endless batches, half from each list. Short halves meet short ones, which spares padding."""
    streams = [_endless(examples, rng_for(seed, side)) for side, examples in enumerate(halves)]
    sizes, rng = (size - size // 2, size // 2), rng_for(seed, "order")
    pooled = max(1, min(_POOLED_BATCHES, len(halves[0]) // size))  # more would put copies in one batch
    while True:
        pools = [
            sorted(itertools.islice(stream, part * pooled), key=lambda example: len(example.ids))
            for stream, part in zip(streams, sizes, strict=True)
        ]
        for i in rng.sample(range(pooled), pooled):
            yield [
                example for pool, part in zip(pools, sizes, strict=True) for example in pool[i * part : (i + 1) * part]
            ]


def _endless(examples: list[Example], rng: random.Random) -> Iterator[Example]:
    while True:
        yield from rng.sample(examples, len(examples))
