"""Untimed scores for the checks of quality."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from cnl_ray.core.seeding import fingerprint
from cnl_ray.files import Location
from cnl_ray.models.scorer import Scorer
from cnl_ray.preflight.model_sources import identity
from peers.bench import Bench, cores, say

_CHUNK = 50
_TOLERANCE = 0.05
_ORDERS = (1, 2, 3)

Outputs = dict[str, list[str]]  # the tokens of each valid output, by its row's id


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


def distinct_share(sentences: Sequence[Sequence[str]], order: int) -> float:
    grams = [tuple(tokens[i : i + order]) for tokens in sentences for i in range(len(tokens) - order + 1)]
    return len(set(grams)) / max(1, len(grams))


def compared(bench: Bench, ours: Outputs, peer: Outputs) -> tuple[bool, dict[str, Any]]:
    """Whether two writers are as fluent and as varied, on the rows for which both have an output."""
    scorer = load_scorer(bench, bench.job.settings.scorer.stride)
    pairs = [(ours[i], peer[i]) for i in ours if i in peer and scorer.fits(ours[i]) and scorer.fits(peer[i])]
    if len(pairs) < 2:
        return False, {"compared": len(pairs)}
    sides = list(zip(*pairs, strict=True))
    scores = np.array(scorer.score([*sides[0], *sides[1]])).reshape(2, -1)
    held = {"mean_pll": scores.mean(1).tolist()}
    held |= {f"distinct_{n}": [distinct_share(side, n) for side in sides] for n in _ORDERS}
    shown = held | {"mean_words": [float(np.mean(list(map(len, side)))) for side in sides]}
    figures = {name: {"ours": a, "peer": b, "gap": a / b - 1 if b else None} for name, (a, b) in shown.items()}
    figures["mean_pll"]["gap_standard_error"] = float(
        np.std(scores[0] - scores[1], ddof=1) / len(pairs) ** 0.5 / abs(scores[1].mean())
    )
    return all(abs(a - b) <= _TOLERANCE * abs(b) for a, b in held.values()), {"compared": len(pairs)} | figures
