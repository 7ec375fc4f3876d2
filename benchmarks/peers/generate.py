"""Generation, from whole shards of the run's templates to parsed sentences.

The peer is stock CTranslate2 in int8 on the same fine-tuned weights. It writes whole sentences with the same top-k
and temperature, in batches sorted by length and as large as ours. Both sides count only the outputs that parse and
hold their template's entities. Quality is compared on the templates for which both sides have such an output.
"""

from functools import partial
from pathlib import Path
from typing import Any

from transformers import AutoConfig

from cnl_ray.core import markup
from cnl_ray.core.splitting import Splitter
from cnl_ray.core.template import GAP, Template
from cnl_ray.models.batching import bounded_batches
from cnl_ray.models.generators.generator import _ROOM_A_GAP, _SPARE_ROOM, source_budget
from cnl_ray.models.generators.template_codec import Rejected, TemplateCodec
from cnl_ray.models.loading import load_tokenizer, position_limit
from cnl_ray.run.profile import Profile
from cnl_ray.run.shards import Row
from peers import fluency
from peers.bench import Bench
from peers.contest import Process, Side, Work, contest, result
from peers.conversion import convert
from peers.fluency import Outputs

TARGET = 1.5
_TEMPLATES = 200
_WARM_UP = 8


class _Writer(Side):
    shards: list[list[Row]]

    def write(self, rows: list[Row]) -> Outputs:
        raise NotImplementedError

    def run(self) -> Work:
        outputs = {name: tokens for rows in self.shards for name, tokens in self.write(rows).items()}
        return Work.of(list(outputs.values()), outputs)


class Ours(_Writer):
    def __init__(self, bench: Bench, shards: list[list[Row]]) -> None:
        self.stage, self.shards = bench.job.work("generate"), shards
        self.write(shards[0][:_WARM_UP])

    def write(self, rows: list[Row]) -> Outputs:
        return {row["id"]: list(row["tokens"]) for row in self.stage(rows) if row.get("tokens")}


class Peer(_Writer):
    def __init__(self, bench: Bench, shards: list[list[Row]], converted: Path) -> None:
        import ctranslate2

        job, self.shards = bench.job, shards
        name = job.fine_tuned("generator")
        self.tokenizer, config = load_tokenizer(name), AutoConfig.from_pretrained(name)
        self.codec = TemplateCodec(self.tokenizer, config, job.settings.language)
        self.splitter = Splitter.learn(Profile.load(job.folder("gold")).words)
        self.options, self.limit = job.settings.generation, position_limit(config)
        self.budget = source_budget(bench.device)
        ctranslate2.set_random_seed(job.settings.seed % 2**32)
        precision = "int8_float16" if bench.device.type == "cuda" else "int8"
        self.translator = ctranslate2.Translator(
            str(converted), bench.device.type, compute_type=precision, intra_threads=bench.threads
        )
        self.write(shards[0][:_WARM_UP])

    def write(self, rows: list[Row]) -> Outputs:
        templates = [markup.parse_template(row["template"]) for row in rows]
        sources = [self.codec.source(template) for template in templates]
        outputs = {}
        for batch in bounded_batches(list(map(len, sources)), self.budget):
            batch = [i for i in batch if len(sources[i]) + len(self.codec.opening) < self.limit]
            samples = self._sample([sources[i] for i in batch], [templates[i] for i in batch]) if batch else []
            for i, ids in zip(batch, samples, strict=True):
                try:
                    words = self.codec.parse(ids, templates[i], self.splitter.split)
                except Rejected:
                    continue
                outputs[rows[i]["id"]] = [word.text for word in words]
        return outputs

    def _sample(self, sources: list[list[int]], templates: list[Template]) -> list[list[int]]:
        room = max(len(ids) + _ROOM_A_GAP * each.count(GAP) for ids, each in zip(sources, templates, strict=True))
        forced = self.tokenizer.convert_ids_to_tokens(self.codec.opening[1:])
        results = self.translator.translate_batch(
            [self.tokenizer.convert_ids_to_tokens(ids) for ids in sources],
            target_prefix=[forced] * len(sources),
            beam_size=1,
            sampling_topk=self.options.top_k,
            sampling_temperature=self.options.temperature,
            max_input_length=0,
            max_decoding_length=min(room + _SPARE_ROOM, self.limit),
            return_end_token=True,
        )
        return [self.tokenizer.convert_tokens_to_ids(each.hypotheses[0][len(forced) :]) for each in results]


def measure(bench: Bench) -> dict[str, dict[str, Any]]:
    shards, converted = bench.shards("fuse", bench.size(_TEMPLATES)), bench.scratch / "ctranslate2"
    with Process(partial(convert, bench.job.fine_tuned("generator"), converted), bench.threads) as conversion:
        conversion.ready.result()  # in a process of its own, so that it adds nothing to the peer's memory
    ours, peer = contest(bench, partial(Ours, bench, shards), partial(Peer, bench, shards, converted))
    held, figures = fluency.compared(bench, ours.output, peer.output)
    counts = {"templates": sum(map(len, shards)), "valid": {"ours": len(ours.output), "peer": len(peer.output)}}
    return {"generate": result(ours, peer, TARGET, held, **counts, **figures)}
