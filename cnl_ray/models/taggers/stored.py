"""A trained recogniser of any kind, from its folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import torch

from cnl_ray.core.sentence import Sentence
from cnl_ray.models.taggers.committee import Committee
from cnl_ray.models.taggers.recogniser import Recogniser
from cnl_ray.models.taggers.span_head import SETTINGS_FILE


class Predictor(Protocol):
    def predict(self, sentences: Sequence[Sentence], device: torch.device, /) -> list[Sentence]: ...


def recogniser_class(architecture: str) -> type[Recogniser]:
    if architecture != "promptner":
        return Recogniser
    from cnl_ray.models.taggers.promptner import PromptNer  # scipy takes a second to import

    return PromptNer


def load_folder(folder: str, device: torch.device) -> Predictor:
    if json.loads(Path(folder, "config.json").read_bytes())["architectures"][0].endswith("ForTokenClassification"):
        return Committee(folder, [], device)
    architecture = json.loads(Path(folder, SETTINGS_FILE).read_bytes()).get("architecture", "span")
    return recogniser_class(architecture).load(folder)
