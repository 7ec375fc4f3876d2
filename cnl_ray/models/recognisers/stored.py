"""A head's two files, which lie beside those of its encoder."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from cnl_ray.config import FORMAT_VERSION
from cnl_ray.core.errors import InputError
from cnl_ray.models.library_types import Transformer
from cnl_ray.models.recognisers import migration
from cnl_ray.models.recognisers.network import Head
from cnl_ray.models.recognisers.prompt_head import PromptHead
from cnl_ray.models.recognisers.span_head import SpanHead

SETTINGS_FILE = "recogniser.json"
_WEIGHTS_FILE = "span_head.safetensors"
_HEADS = {
    kind.architecture: kind for kind in (SpanHead, PromptHead, migration.BiaffineHead, migration.UnanchoredPromptHead)
}


def save_head(head: Head, weights: dict[str, torch.Tensor], crossing: bool, folder: Path) -> None:
    save_file(weights, folder / _WEIGHTS_FILE)
    settings = {"format_version": FORMAT_VERSION, "classes": head.classes, "crossing": crossing}
    settings |= {"architecture": head.architecture, **head.options}
    (folder / SETTINGS_FILE).write_text(json.dumps(settings), encoding="utf-8")


def load_head(folder: str, encoder: Transformer) -> tuple[Head, bool]:
    """With the encoder's type and device; and whether its spans may cross."""
    settings = json.loads(Path(folder, SETTINGS_FILE).read_bytes())
    if (version := settings.pop("format_version")) > FORMAT_VERSION:
        raise InputError(f"{folder}: format version {version} is newer than this cnl-ray reads.")
    weights = load_file(Path(folder, _WEIGHTS_FILE))
    migration.update_settings(settings, weights)
    kind, classes, crossing = _HEADS[settings.pop("architecture")], settings.pop("classes"), settings.pop("crossing")
    with torch.device("meta"):  # so that it draws none of the caller's random numbers
        head = kind(encoder.config.hidden_size, list(map(tuple, classes)), **settings)
    head.to(encoder.dtype).to_empty(device="cpu").load_state_dict(weights)
    return head.to(encoder.device).eval(), crossing
