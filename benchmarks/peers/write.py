"""Writing continuations, from whole shards of gold to split sentences.

The peers are batched `generate` at our precision, and stock CTranslate2, which on a CPU has int8 and float32. All
have our prompts, top-k and temperature, take a shard as one batch, and stop a row where its sentence ends. Only
finished sentences count. The ratio is to the fastest peer whose sentences are as fluent and as varied as ours.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import torch
from transformers import AutoModelForCausalLM, GenerationConfig, StoppingCriteria

from cnl_ray.models.batching import padded_left
from cnl_ray.models.generators.writer import _LONGEST, Writer, Written
from cnl_ray.models.loading import fastest_dtype, load_for_inference, load_tokenizer
from cnl_ray.run.shards import Row
from peers import fluency
from peers.bench import Bench
from peers.contest import Process, Side, Work, race, result, started
from peers.conversion import convert
from peers.memory import forget_peak

TARGET = 1.5
_SOURCES = 32


class Ours(Side):
    def __init__(self, bench: Bench, shards: list[list[Row]]) -> None:
        self.stage, self.shards, self.device = bench.job.work("write"), shards, bench.device
        self.writer: Writer = self.stage.model
        self.load(bench)
        self.stage(shards[0][:1])

    def load(self, bench: Bench) -> None:
        """A peer takes the writer's place in the step."""

    def run(self) -> Work:
        outputs = {row["id"]: row["tokens"] for rows in self.shards for row in self.stage(rows) if not row["reason"]}
        return Work.of(list(outputs.values()), outputs)


class _Peer(Ours):
    is_instructed = False

    def load(self, bench: Bench) -> None:
        del self.writer.steps
        self.stage.model = self
        forget_peak()

    def write(self, passages: Sequence[Sequence[str]], seeds: Sequence[int]) -> list[Written]:
        self.results: dict[int, Written] = {}
        self.ids: list[list[int]] = [[] for _ in passages]
        self.sample(list(map(self.writer.prompt_ids, passages)), seeds[0] % 2**32)
        return [self.results.get(row, Written("", False)) for row in range(len(passages))]

    def sample(self, prompts: list[tuple[int, ...]], seed: int) -> None:
        raise NotImplementedError

    def ends(self, row: int, token: int) -> bool:
        if row not in self.results:
            self.ids[row].append(token)
            if written := self.writer._result(self.ids[row]):
                self.results[row] = written
        return row in self.results


class Generate(_Peer, StoppingCriteria):
    def load(self, bench: Bench) -> None:
        super().load(bench)
        name, options = bench.job.pretrained("writer"), self.writer.settings
        self.model = load_for_inference(AutoModelForCausalLM, name, self.device, dtype=fastest_dtype(self.device))
        self.model.generation_config = GenerationConfig(
            do_sample=True, top_k=options.top_k, temperature=options.temperature, max_new_tokens=_LONGEST
        )

    def sample(self, prompts: list[tuple[int, ...]], seed: int) -> None:
        torch.manual_seed(seed)
        self.model.generate(**padded_left(prompts, self.writer.subwords.pad, self.device), stopping_criteria=[self])

    def __call__(self, input_ids: torch.Tensor, *_arguments: Any, **_options: Any) -> torch.Tensor:
        return torch.tensor([self.ends(*each) for each in enumerate(input_ids[:, -1].tolist())], device=self.device)


class CTranslate2(_Peer):
    def __init__(self, bench: Bench, shards: list[list[Row]], converted: Path, precision: str) -> None:
        import ctranslate2

        ctranslate2.set_random_seed(bench.job.settings.seed % 2**32)
        self.tokenizer = load_tokenizer(bench.job.pretrained("writer"))
        options = {"compute_type": precision, "intra_threads": bench.threads}
        self.generator = ctranslate2.Generator(str(converted), bench.device.type, **options)
        super().__init__(bench, shards)

    def sample(self, prompts: list[tuple[int, ...]], seed: int) -> None:
        """It reads the prompts at once as far as the shortest goes, and tells of the rest as if it wrote them."""
        forced = [len(ids) - min(map(len, prompts)) for ids in prompts]
        self.generator.generate_batch(
            [self.tokenizer.convert_ids_to_tokens(list(ids)) for ids in prompts],
            max_length=_LONGEST + max(forced),
            sampling_topk=self.writer.settings.top_k,
            sampling_temperature=self.writer.settings.temperature,
            include_prompt_in_result=False,
            callback=lambda step: step.step >= forced[step.batch_id] and self.ends(step.batch_id, step.token_id),
        )


def measure(bench: Bench) -> dict[str, dict[str, Any]]:
    shards, converted = bench.shards("gold", bench.size(_SOURCES)), bench.scratch / "ctranslate2"
    with Process(partial(convert, bench.job.pretrained("writer"), converted, "float32"), bench.threads) as conversion:
        conversion.ready.result()
    sides: dict[str, Callable[[], Side]] = {
        "ours": partial(Ours, bench, shards),
        "generate": partial(Generate, bench, shards),
    }
    for precision in ("int8_float16", "float16") if bench.device.type == "cuda" else ("int8", "float32"):
        sides[f"ctranslate2 {precision}"] = partial(CTranslate2, bench, shards, converted, precision)
    with started(bench, sides) as processes:
        peers = race(bench, processes)
    ours = peers.pop("ours")
    quality = {name: fluency.compared(bench, ours.output, peer.output) for name, peer in peers.items()}
    rates = {name: median(peer.rates("sentences")) for name, peer in peers.items()}
    best = max(peers, key=lambda name: (quality[name][0], rates[name]))
    every = {name: {"rate": rates[name], "held_equal": held} | figures for name, (held, figures) in quality.items()}
    return {"write": result(ours, peers[best], TARGET, quality[best][0], fastest_peer=best, peers=every)}
