"""The user's corpus, in shards."""

import itertools

from cnl_ray.core.filters import text_key
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.step import Source
from cnl_ray.files import Location
from cnl_ray.inputs import Inputs
from cnl_ray.run import shards
from cnl_ray.run.shards import Row

_HELD_OUT_SHARD = 1000


class Gold(Source[Inputs]):
    """Train and dev."""

    place, inputs = "", ("gold",)

    def __call__(self, inputs: Inputs) -> int:
        size, folder = shards.shard_size(inputs.train_sentences, inputs.data.shard_size), self.folder
        inputs.profile.save(folder)
        return _write_split(inputs, "train", folder, size) + _write_split(inputs, "dev", folder, _HELD_OUT_SHARD)


class Test(Source[Inputs]):
    inputs = ("test",)

    def __call__(self, inputs: Inputs) -> int:
        return _write_split(inputs, "test", self.folder, _HELD_OUT_SHARD)


def _write_split(inputs: Inputs, split: str, folder: Location, size: int) -> int:
    numbers = itertools.count()

    def row(sentence: Sentence) -> Row:
        reason = inputs.left_out(sentence)
        number = None if reason else next(numbers)
        return sentence.to_row() | {"left_out": reason, "number": number, "key": text_key(sentence.tokens)}

    return shards.write_split(map(row, inputs.sentences(split)), shards.GOLD, folder, split, size)
