"""Untimed scores for the checks of quality."""

import json
from collections.abc import Sequence

import numpy as np
import torch

from cnl_ray.core.seeding import fingerprint
from cnl_ray.files import Location
from cnl_ray.job.model_sources import identity
from cnl_ray.models.scorer import Scorer
from peers.bench import Bench, cores, say

_CHUNK = 50


def load_scorer(bench: Bench, stride: int) -> Scorer:
    torch.set_num_threads(max(cores(), bench.threads))
    return Scorer(bench.job.pretrained("scorer"), stride, bench.device, bench.job.settings.scorer.int8)


def exact_scores(bench: Bench, sentences: Sequence[Sequence[str]]) -> np.ndarray:
    """By our exact scorer, which `score_exact` shows equal to the peer. Cached by model and subwords."""
    scorer = load_scorer(bench, stride=0)
    file = Location.parse(bench.cache) / f"exact-pll-{fingerprint(identity(bench.job.models['scorer']))}.json"
    known = json.loads(file.read_bytes()) if file.exists() else {}
    keys = [fingerprint(scorer.subwords.encode_prose(sentence).ids) for sentence in sentences]
    missing = [(key, sentence) for key, sentence in zip(keys, sentences, strict=True) if key not in known]
    for start in range(0, len(missing), _CHUNK):
        say(f"exact reference: {len(missing) - start} of {len(sentences)} sentences to go")
        chunk = dict(missing[start : start + _CHUNK])
        known.update(zip(chunk, scorer.score(list(chunk.values())), strict=True))
        file.write_json(known)
    return np.array([known[key] for key in keys])
