"""Sentence embeddings of unit length."""

from collections.abc import Sequence

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from cnl_ray.models.batching import map_batches, token_budget
from cnl_ray.models.linears import speed_up_linears
from cnl_ray.models.loading import BERTS, OWN_KERNELS, at_revision, default_dtype

_CHARACTERS_A_TOKEN = 4


class Embedder:
    def __init__(self, name: str, device: torch.device) -> None:
        name, revision = at_revision(name)
        self.model = SentenceTransformer(name, revision=revision, device=str(device), model_kwargs=dict(OWN_KERNELS))
        self.model.to(default_dtype(device))
        encoder = self.model.transformers_model
        if encoder is not None and encoder.config.model_type in BERTS:
            speed_up_linears(encoder, int8=False)
        self.device = device

    def embed(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        texts = [" ".join(tokens) for tokens in sentences]
        lengths = [len(text) // _CHARACTERS_A_TOKEN + 2 for text in texts]
        return np.array(map_batches(self._embed, texts, lengths, token_budget(self.device) // 2), dtype=np.float32)

    def _embed(self, texts: list[str]) -> list[np.ndarray]:
        return list(self.model.encode(texts, batch_size=len(texts), normalize_embeddings=True, show_progress_bar=False))
