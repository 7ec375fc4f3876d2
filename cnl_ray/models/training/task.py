"""What a model tells the training loop about itself."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
import torch

from cnl_ray.core.sentence import Sentence

IGNORED = -100


class Example(NamedTuple):
    ids: list[int]
    targets: list[int]
    weight: int  # how many terms it adds to the loss
    sentence: Sentence


class Progress(TypedDict):
    """How far a training is. A checkpoint holds it."""

    epoch: int
    batch: int
    dev_scores: list[float]
    tokens: int
    seconds: float


class Task(ABC):
    """A model, and how to train and judge it."""

    model: torch.nn.Module
    metric: str
    body_from = 0.0  # the share of the training in which the head learns alone

    def length(self, example: Example) -> int:
        return len(example.ids)

    @staticmethod  # noqa: B027
    def migrate(weights: dict[str, torch.Tensor]) -> None:
        """Gives a checkpoint's weights the names that they have in the model."""

    @abstractmethod
    def input_embeddings(self) -> torch.nn.Module: ...

    def head_parameters(self) -> list[torch.nn.Parameter]:
        """Those that start at random, and so may need a higher learning rate."""
        return []

    @abstractmethod
    def loss(self, model: torch.nn.Module, batch: Sequence[Example], device: torch.device) -> torch.Tensor:
        """Summed over the batch."""

    def tally(self, model: torch.nn.Module, batch: Sequence[Example], device: torch.device) -> np.ndarray:
        """Counts on dev that add up over batches. By default the loss and its number of terms."""
        return np.array([float(self.loss(model, batch, device)), sum(example.weight for example in batch)])

    def score(self, tally: np.ndarray) -> float:
        """Higher is better."""
        return float(-tally[0] / tally[1])

    @abstractmethod
    def save(self, state: dict[str, torch.Tensor], folder: Path) -> None: ...
