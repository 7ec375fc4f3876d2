"""Data augmentation for nested named-entity recognition, as a batch job on Ray.

The names below are the whole public API; every submodule is internal.
"""

from cnl_ray.api import augment, evaluate, load, predict, review, score, train
from cnl_ray.core.errors import InputError, JobError
from cnl_ray.core.sentence import Entity, Mention, Sentence

__all__ = [
    "Entity",
    "InputError",
    "JobError",
    "Mention",
    "Sentence",
    "augment",
    "evaluate",
    "load",
    "predict",
    "review",
    "score",
    "train",
]
