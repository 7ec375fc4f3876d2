"""Keywords of the run's gold sentences, a shard at a time.

The peer takes a shard through the whole tagger in batches sorted by length and as large as ours, with every layer's
attention kept. It then picks keywords by our rule. Where the two pick differently though their attention agrees to
rounding, it is a tie.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForTokenClassification

from cnl_ray.core.keywords import choose_keywords
from cnl_ray.core.language import stop_words
from cnl_ray.core.sentence import Sentence
from cnl_ray.models.batching import map_batches, padded_inputs, token_budget
from cnl_ray.models.loading import default_dtype, load_for_inference, load_tokenizer, position_limit
from cnl_ray.models.recognisers.attention import by_word
from cnl_ray.models.subwords import Encoded, Subwords
from cnl_ray.run.profile import Profile
from cnl_ray.run.shards import Row
from peers.bench import Bench
from peers.contest import Side, Work, race, result, started

TARGET = 3
_SENTENCES = 100
_WARM_UP = 8
_ROUNDING = {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}


class Ours(Side):
    def __init__(self, bench: Bench, shards: list[list[Row]]) -> None:
        self.stage, self.shards = bench.job.work("keywords"), shards
        self.stage(shards[0][:_WARM_UP])

    def attention(self, row: Row) -> np.ndarray:
        """As it was read in the row's own shard."""
        rows = next(rows for rows in self.shards if row in rows)
        rows = [each for each in rows if self.stage.reader.fits(each["tokens"])]
        return self.stage.reader.read([each["tokens"] for each in rows])[rows.index(row)]

    def run(self) -> Work:
        rows = [row for rows in self.shards for row in self.stage(rows) if not row.get("reason")]
        return Work.of([row["tokens"] for row in rows], {row["number"]: row["keywords"] for row in rows})


class Peer(Side):
    def __init__(self, bench: Bench, shards: list[list[Row]]) -> None:
        job, self.device = bench.job, bench.device
        name, self.options = job.fine_tuned("tagger"), job.settings.keywords
        self.model = load_for_inference(AutoModelForTokenClassification, name, self.device, attn_implementation="eager")
        self.subwords = Subwords(load_tokenizer(name))
        self.stop_words = stop_words(job.settings.language, Profile.load(job.folder("gold")).words)
        depth, limit = self.model.config.num_hidden_layers, position_limit(self.model.config)
        self.layers = sorted({layer % depth for layer in self.options.layers if -depth <= layer < depth})
        self.shards = [[r for r in rows if len(self.subwords.encode(r["tokens"]).ids) <= limit] for rows in shards]
        self._read(self.shards[0][:_WARM_UP])

    def attention(self, row: Row) -> np.ndarray:
        rows = next(rows for rows in self.shards if row in rows)
        return self._read(rows)[rows.index(row)]

    def _read(self, rows: list[Row]) -> list[np.ndarray]:
        encoded = [self.subwords.encode(row["tokens"]) for row in rows]
        return map_batches(self._maps, encoded, [len(item.ids) for item in encoded], token_budget(self.device))

    def _maps(self, batch: list[Encoded]) -> list[np.ndarray]:
        inputs = padded_inputs([item.ids for item in batch], self.subwords.pad, self.device)
        maps = self.model(**inputs, output_attentions=True).attentions
        mean = torch.stack([maps[layer] for layer in self.layers]).float().mean((0, 2)).cpu().numpy()
        return [by_word(own, item.bounds) for own, item in zip(mean, batch, strict=True)]

    def run(self) -> Work:
        share, sink = self.options.share, self.options.sink
        keywords = {
            row["number"]: choose_keywords(Sentence.from_row(row), attention, self.stop_words, share, sink)
            for rows in self.shards
            for row, attention in zip(rows, self._read(rows), strict=True)
        }
        return Work.of([row["tokens"] for rows in self.shards for row in rows], keywords)


def measure(bench: Bench) -> dict[str, dict[str, Any]]:
    bench = bench.changed({"keywords.method": "attention"})
    shards = bench.shards("gold", bench.size(_SENTENCES))
    with started(bench, {"ours": partial(Ours, bench, shards), "peer": partial(Peer, bench, shards)}) as processes:
        ours, peer = race(bench, processes).values()
        unlike = [r for rows in shards for r in rows if ours.output.get(r["number"]) != peer.output.get(r["number"])]
        ties = 0
        for row in unlike:
            maps = [process.call("attention", row).result() for process in processes.values()]
            ties += bool(np.abs(maps[0] - maps[1]).max() <= _ROUNDING[default_dtype(bench.device)])
    counts = {"sentences": len(peer.output), "ties": ties, "different": len(unlike) - ties}
    return {"keywords": result(ours, peer, TARGET, len(unlike) == ties, **counts)}
