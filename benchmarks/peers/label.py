"""Labelling the run's continuations by the vote, a shard at a time.

The peer is a transformers pipeline for each encoder, at our precision, with our subwords, heads and vote. It gets a
shard's sentences sorted by length, in batches.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import torch
from transformers import AutoModel, AutoModelForTokenClassification, Pipeline

from cnl_ray.core.voting import Span
from cnl_ray.models.loading import fastest_dtype, load_for_inference, load_tokenizer
from cnl_ray.models.recognisers.recogniser import NEGLIGIBLE, Tagging
from cnl_ray.models.recognisers.span_head import SpanHead
from cnl_ray.models.recognisers.stored import load_head
from cnl_ray.models.subwords import Subwords
from cnl_ray.run.shards import Row
from peers.bench import Bench
from peers.contest import Side, Work, contest, result
from peers.memory import forget_peak

TARGET = 2
_SENTENCES = 400
_BATCH = {"cpu": 16, "cuda": 256}
_LEAST_SAME = 0.99


class Ours(Side):
    def __init__(self, bench: Bench, shards: list[list[Row]]) -> None:
        self.stage, self.shards = bench.job.work("write-label"), shards
        self.load(bench)
        self.stage(shards[0])

    def load(self, bench: Bench) -> None:
        """The peer takes the committee's place in the step."""

    def run(self) -> Work:
        rows = [row for rows in self.shards for row in self.stage(rows)]
        return Work.of([row["tokens"] for row in rows], {row["id"]: row["entities"] for row in rows})


class _Spans(Pipeline):
    def __init__(self, kind: Any, folder: str, device: torch.device) -> None:
        dtype, tokenizer = fastest_dtype(device), load_tokenizer(folder)
        super().__init__(load_for_inference(kind, folder, device, dtype=dtype), tokenizer, device=device)
        self.head, self.subwords = cast(SpanHead, load_head(folder, self.model)[0].cpu()), Subwords(tokenizer)

    def _sanitize_parameters(self) -> tuple[dict, dict, dict]:
        return {}, {}, {}

    def preprocess(self, tokens: Sequence[str]) -> dict[str, Any]:
        ids, bounds = self.subwords.encode(tokens)
        inputs = torch.tensor([ids])
        return {"input_ids": inputs, "attention_mask": torch.ones_like(inputs), "firsts": bounds[:-1]}

    def _forward(self, inputs: dict[str, Any]) -> dict[str, Any]:
        firsts = inputs.pop("firsts")
        output = self.model(**inputs, output_hidden_states=True)
        return {"states": output.hidden_states[-1], "logits": output.get("logits"), "firsts": firsts}

    @torch.inference_mode()
    def postprocess(self, output: dict[str, Any]) -> list[Span]:
        firsts = output["firsts"]
        (spans,) = self.head.spans(self.head.of_words(output["states"][:, firsts]), [len(firsts)], NEGLIGIBLE)
        if output["logits"] is None:
            return spans
        certainties, best = (part.tolist() for part in output["logits"][0, firsts].float().softmax(-1).max(-1))
        return Tagging([self.model.config.id2label[i] for i in best], certainties, spans).reading()


class Peer(Ours):
    def load(self, bench: Bench) -> None:
        committee = self.stage.committee
        del committee.tagger.model, committee.voters
        forget_peak()
        job, self.size = bench.job, _BATCH[bench.device.type]
        voters = [(job.folder("voters") / str(index)).path for index in range(job.settings.voter.count)]
        self.pipelines = [_Spans(AutoModelForTokenClassification, job.fine_tuned("tagger"), bench.device)]
        self.pipelines += [_Spans(AutoModel, folder, bench.device) for folder in voters]
        committee.read = self.read

    def read(self, sentences: Sequence[Sequence[str]]) -> list[list[Span]]:
        ordered = sorted(map(tuple, sentences), key=lambda tokens: len(self.pipelines[0].subwords.encode(tokens).ids))
        readings = zip(*(pipeline(ordered, batch_size=self.size) for pipeline in self.pipelines), strict=True)
        votes = dict(zip(ordered, map(self.stage.committee.ballot.tally, readings), strict=True))
        return [votes[tuple(tokens)] for tokens in sentences]


def measure(bench: Bench) -> dict[str, dict[str, Any]]:
    shards = bench.shards("write", bench.size(_SENTENCES))
    ours, peer = contest(bench, partial(Ours, bench, shards), partial(Peer, bench, shards))
    same = sum(ours.output[name] == entities for name, entities in peer.output.items()) / len(peer.output)
    return {"label": result(ours, peer, TARGET, same >= _LEAST_SAME, same_spans=same, sentences=len(peer.output))}
