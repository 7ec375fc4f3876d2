"""Pseudo-log-likelihood of the run's candidates: as the job's settings have it (`score`), and exact.

The peer is the loop that minicons runs: a copy of the sentence for every subword, with that subword masked, and the
model's full logits for each copy. It has our subword ids, its batches are sorted by length, and it normalises the
masked position alone. Against `score` it takes bf16 where we do; exact scores are in float32 on both sides. It is
slow, so all sides are timed on a few candidates, evenly spread over the lengths; --scale adds more.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.stats import spearmanr
from transformers import AutoModelForMaskedLM

from cnl_ray import InputError
from cnl_ray.core.seeding import rng_for
from cnl_ray.models.batching import map_batches, padded_inputs, token_budget
from cnl_ray.models.linears import Int8Linear
from cnl_ray.models.loading import load_for_inference, load_tokenizer
from cnl_ray.models.scorer import Scorer
from cnl_ray.models.subwords import Subwords
from cnl_ray.run import shards
from peers import fluency
from peers.bench import Bench
from peers.contest import Side, Work, contest, race, result, started

TARGETS = {"score": 10, "score_exact": 3}
_CANDIDATES = 500
_TIMED = 30
_LEAST_SPEARMAN = 0.97
_TOLERANCE = 1e-4
_MOST_PEER_TOKENS = 4096  # the logits are tokens times vocabulary

Sentences = list[list[str]]


class Ours(Side):
    def __init__(self, bench: Bench, sentences: Sentences) -> None:
        self.stage, self.sentences = bench.job.work("score"), sentences
        self.score(sentences[:1])

    def score(self, sentences: Sentences) -> list[float]:
        return [row["pll"] for row in self.stage([{"tokens": tokens} for tokens in sentences])]

    def score_singly(self) -> list[float]:
        return [self.score([tokens])[0] for tokens in self.sentences]

    def run(self) -> Work:
        return Work.of(self.sentences, self.score(self.sentences))


class Peer(Side):
    def __init__(self, bench: Bench, sentences: Sentences, dtype: torch.dtype) -> None:
        name, self.device, self.sentences = bench.job.pretrained("scorer"), bench.device, sentences
        self.model = load_for_inference(AutoModelForMaskedLM, name, bench.device, dtype=dtype)
        tokenizer = load_tokenizer(name)
        self.subwords, self.mask = Subwords(tokenizer), tokenizer.mask_token_id
        self.score(sentences[:1])

    def score(self, sentences: Sentences) -> list[float]:
        encoded = [self.subwords.encode_prose(tokens) for tokens in sentences]
        copies = [(ids, position) for ids, bounds in encoded for position in range(bounds[0], bounds[-1])]
        budget = min(token_budget(self.device), _MOST_PEER_TOKENS)
        values = map_batches(self._score, copies, [len(ids) for ids, _ in copies], budget)
        ends = np.cumsum([bounds[-1] - bounds[0] for _, bounds in encoded])
        return [float(part.mean()) for part in np.split(np.array(values), ends[:-1])]

    def _score(self, copies: list[tuple[list[int], int]]) -> list[float]:
        inputs = padded_inputs([ids for ids, _ in copies], self.subwords.pad, self.device)
        rows, positions = list(range(len(copies))), [position for _, position in copies]
        truth = inputs["input_ids"][rows, positions]
        inputs["input_ids"][rows, positions] = self.mask
        return self.model(**inputs).logits[rows, positions].float().log_softmax(-1)[rows, truth].tolist()

    def run(self) -> Work:
        return Work.of(self.sentences, self.score(self.sentences))


def _candidates(bench: Bench, scorer: Scorer) -> Sentences:
    """Distinct ones at random, by length. Those that a check kept from the scorer only make up a shortfall."""
    rows = shards.read_rows(bench.job.root / "candidates", columns=["tokens", "pll"])
    unscored = {tuple(row["tokens"]): row["pll"] is None for row in rows if row["tokens"]}
    drawn = sorted(unscored, key=lambda tokens: (unscored[tokens], rng_for(*tokens).random()))
    sample = [list(tokens) for tokens in drawn[: bench.size(_CANDIDATES, least=10)] if scorer.fits(tokens)]
    if len(sample) < 2:
        raise InputError(f"{bench.job.root}: has too few candidates to score.")
    return sorted(sample, key=lambda tokens: len(scorer.subwords.encode_prose(tokens).ids))


def _gap(first: Any, second: Any) -> float:
    return float(np.abs(np.subtract(first, second)).max())


def measure(bench: Bench) -> dict[str, dict[str, Any]]:
    stride = bench.job.settings.scorer.stride
    scorer = fluency.load_scorer(bench, stride)
    candidates = _candidates(bench, scorer)
    count = min(bench.size(_TIMED, least=2), len(candidates))
    places = [int((index + 0.5) * len(candidates) / count) for index in range(count)]
    timed = [candidates[place] for place in places]
    results = {}
    if "score_exact" in bench.keys:
        few = timed[1::3] or timed
        sides = {"ours": partial(Ours, bench.changed({"scorer.stride": 0}), few)}
        with started(bench, sides | {"peer": partial(Peer, bench, few, torch.float32)}) as processes:
            ours, peer = race(bench, processes).values()
            singly = processes["ours"].call("score_singly").result()
        gaps = {"batched": _gap(ours.output, peer.output), "singly": _gap(singly, peer.output)}
        gaps["batched_to_singly"] = _gap(ours.output, singly)
        held = max(gaps.values()) <= _TOLERANCE
        results["score_exact"] = result(ours, peer, TARGETS["score_exact"], held, timed=len(few), largest_gap=gaps)
    if "score" in bench.keys:
        dtype = scorer.model.dtype
        ours, peer = contest(bench, partial(Ours, bench, timed), partial(Peer, bench, timed, dtype))
        exact = fluency.exact_scores(bench, candidates)
        spearman = float(np.nan_to_num(spearmanr(scorer.score(candidates), exact)[0]))
        drift = _gap(exact[places[::3]], Peer(bench, [candidates[0]], torch.float32).score(timed[::3]))  # a stale cache
        in_int8 = any(isinstance(module, Int8Linear) for module in scorer.model.modules())
        precision = {"ours": "int8" if in_int8 else str(dtype), "peer": str(dtype)}
        figures = {"spearman": spearman, "candidates": len(candidates), "stride": stride, "precision": precision}
        held = spearman >= _LEAST_SPEARMAN and drift <= _TOLERANCE
        results["score"] = result(ours, peer, TARGETS["score"], held, timed=count, reference_to_peer=drift, **figures)
    return results
