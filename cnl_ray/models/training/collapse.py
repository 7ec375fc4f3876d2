"""A training that has learnt nothing, as large encoders sometimes do, is noticed and started again more slowly."""

from collections.abc import Sequence
from itertools import chain, islice

from cnl_ray.core.errors import InputError
from cnl_ray.files import Location
from cnl_ray.models.training.learner import Learner
from cnl_ray.models.training.task import Example

_NEAR_ZERO = 5.0  # points of F1
_LEAST_STEPS = 250  # a shorter training may just be unfinished
_LEAST_WIDTH = 256  # of the embeddings; a narrower model may be a toy, which has the right to fail
_PROBED = 64  # sentences
_RETRIES = 2
_FILE = ".collapses.json"  # hidden, so it is no part of a checkpoint


def has_collapsed(learner: Learner, last_epoch: Sequence[Sequence[Example]], dev_scores: Sequence[float]) -> bool:
    """Whether it finds next to nothing in dev, if it has one, and in its own sentences, which no corpus explains."""
    task, steps = learner.task, len(last_epoch) * len(dev_scores)
    if task.metric != "micro F1" or max(dev_scores) >= _NEAR_ZERO or steps < _LEAST_STEPS:
        return False
    if getattr(task.input_embeddings(), "embedding_dim", 0) < _LEAST_WIDTH:
        return False
    own = list(islice((example for example in chain(*last_epoch) if example.sentence.entities), _PROBED))
    return bool(own) and learner.score(own) < _NEAR_ZERO


def collapses(scratch: Location) -> int:
    """How often the training that keeps its checkpoints there has collapsed."""
    return int((scratch / _FILE).read_json()) if (scratch / _FILE).exists() else 0


def start_over(scratch: Location, model: str) -> None:
    """Drops the checkpoints and counts the collapse. Raises where another try is of no use."""
    count = collapses(scratch) + 1
    scratch.delete()
    (scratch / _FILE).write_json(count)
    if count > _RETRIES:
        raise InputError(
            f"the training of {model} collapsed {count} times, each at half the rate of the last: its F1 on its own "
            f"sentences is under {_NEAR_ZERO:g}. Give that model another learning rate, or more steps."
        )
