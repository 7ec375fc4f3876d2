"""The speed of each model's work on one device, beside plain transformers at the same precision.

    python benchmarks/gpu.py

It needs no network, corpus, Ray or DeepSpeed: the models have random weights in the `gpu` preset's sizes, which take
some 15 GB of temporary disk. On a CPU they are small unless --size says otherwise, and the figures then say little.

The peak is that of a large matrix product in the work's type. A work's share of it counts two operations for each
weight of the layers that a token passes, and none for padding, embeddings, heads or attention maps.
"""

import argparse
import gc
import itertools
import json
import random
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peers.output import take_stdout
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoModelForTokenClassification,
    GenerationConfig,
)

from cnl_ray.config import TrainingSettings, resolve
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.template import draw_template
from cnl_ray.doctor.stand_ins import StandIns
from cnl_ray.models import loading
from cnl_ray.models.batching import map_batches, padded_inputs, padded_left, token_budget
from cnl_ray.models.generators.generator import Generator
from cnl_ray.models.generators.writer import Writer, Written
from cnl_ray.models.recognisers.attention import AttentionReader, by_word
from cnl_ray.models.recognisers.committee import Committee
from cnl_ray.models.scorer import Scorer
from cnl_ray.models.subwords import Encoded
from cnl_ray.models.training.learner import GRADIENT_CLIP, Learner

_SENTENCES = {"cpu": 8, "cuda": 512}
_SQUARE = {"cpu": 512, "cuda": 8192}
_WRITTEN = 32  # subwords a continuation; a multiple of the steps between the writer's looks
_TRAINING_STEPS = 8  # a round
_MOST_LOGIT_ROWS = 4096


class Contest(NamedTuple):
    """Each side does one round, and returns its tokens."""

    ours: Callable[[], int]
    plain: Callable[[], int]
    operations: Callable[[int], float]  # of our round, from its tokens
    dtype: torch.dtype


def train(models: StandIns, sentences: Sequence[Sentence], device: torch.device) -> Contest:
    """The tagger, on the job's batches. Plain transformers trains every weight, and has no span head."""
    settings, task = models.settings.tagger, models.tagger_task()
    learner, size = Learner(task, settings, TrainingSettings(), device), settings.batch_size
    examples = sorted(map(task.encoding.whole, sentences[: _TRAINING_STEPS * size]), key=task.length)
    batches = [examples[start : start + size] for start in range(0, len(examples), size)]
    tokens, name = sum(map(task.length, examples)), models.pretrained("tagger")
    model = loading.load_for_training(AutoModelForTokenClassification, name, num_labels=len(task.labels))
    optimiser = torch.optim.AdamW(model.to(device).train().parameters(), 2e-5, fused=True)
    scaler = torch.amp.GradScaler(device.type, enabled=learner.dtype == torch.float16)

    def ours() -> int:
        for batch in batches:
            learner.step(batch, 0.5, 0)
        return tokens

    def plain() -> int:
        for batch in batches:
            inputs = task.encoding.batch(batch, device).inputs
            with torch.autocast(device.type, learner.dtype, enabled=learner.dtype != torch.float32):
                loss = model(**inputs, labels=inputs["attention_mask"]).loss
            scaler.scale(loss).backward()
            scaler.unscale_(optimiser)
            torch.nn.utils.clip_grad_norm_(model.parameters(), GRADIENT_CLIP)
            scaler.step(optimiser)
            scaler.update()
            optimiser.zero_grad()
        return tokens

    passes = 2 if settings.adapter_rank else 3  # a frozen weight has no gradient of its own
    return Contest(ours, plain, lambda count: passes * count * _a_token(model), learner.dtype)


def keywords(models: StandIns, sentences: Sequence[Sentence], device: torch.device) -> Contest:
    """Plain transformers keeps every layer's attention."""
    reader, words = AttentionReader(models.tagger, models.settings.keywords.layers, device), _words(sentences)
    model = loading.load_for_inference(
        AutoModelForTokenClassification, models.tagger, device, attn_implementation="eager"
    )
    tokens = sum(len(reader.subwords.encode(each).ids) for each in words)

    def maps(batch: list[Encoded]) -> list[object]:
        inputs = padded_inputs([item.ids for item in batch], reader.subwords.pad, device)
        attentions = model(**inputs, output_attentions=True).attentions
        mean = torch.stack([attentions[layer] for layer in reader.layers]).float().mean((0, 2)).cpu().numpy()
        return [by_word(own, item.bounds) for own, item in zip(mean, batch, strict=True)]

    def plain() -> None:
        encoded = list(map(reader.subwords.encode, words))
        map_batches(maps, encoded, [len(item.ids) for item in encoded], token_budget(device))

    passed = (reader.layers[-1] + 1 / 6) / model.config.num_hidden_layers  # of the last, only queries and keys
    sides = _counted(partial(reader.read, words), tokens), _counted(plain, tokens)
    return Contest(*sides, lambda count: passed * count * _a_token(model), model.dtype)


def generate(models: StandIns, sentences: Sequence[Sentence], device: torch.device) -> Contest:
    """Against `generate`. Random weights seldom end a sentence, so each takes all its room; its subwords count."""
    templates = [draw_template(sentence, (), 0.0, random.Random(0)) for sentence in sentences]
    known = {token for sentence in sentences for token in sentence.tokens}
    options = (
        models.settings.generation.model_copy(update={"decode": way, "int8": False}) for way in ("gaps", "sentence")
    )
    ours, plain = (Generator(models.generator, own, "en", known, device) for own in options)
    drafts, codec = [ours.draft(template, 0) for template in templates], ours.codec

    def run(generator: Generator) -> int:
        outputs = generator.generate(templates, range(len(templates)))
        lengths = ([*ids, codec.end].index(codec.end) for ids in outputs)
        return sum(map(min, lengths, (draft.longest - len(codec.opening) for draft in drafts)))

    encoding = sum(len(draft.source) for draft in drafts) * _a_token(plain.model.get_encoder())
    decoding = _a_token(plain.model.get_decoder())
    return Contest(partial(run, ours), partial(run, plain), lambda count: encoding + count * decoding, ours.model.dtype)


class _EvenWriter(Writer):
    def _result(self, ids: list[int]) -> Written | None:
        text = self.subwords.text(ids)
        return Written(text, True) if len(ids) == _WRITTEN else None


def write(models: StandIns, sentences: Sequence[Sentence], device: torch.device) -> Contest:
    """Against `generate`, with continuations of one length; their subwords count."""
    name, options, words = models.pretrained("writer"), models.settings.writer, _words(sentences)
    writer, tokens = _EvenWriter(name, options, lambda _: None, device), _WRITTEN * len(words)
    model = loading.load_for_inference(AutoModelForCausalLM, name, device, dtype=writer.dtype)
    model.generation_config = GenerationConfig(
        do_sample=True, top_k=options.top_k, max_new_tokens=_WRITTEN, pad_token_id=writer.subwords.pad
    )

    def plain() -> list[str]:
        outputs = model.generate(**padded_left(list(map(writer.prompt_ids, words)), writer.subwords.pad, device))
        return list(map(writer.subwords.text, outputs[:, -_WRITTEN:].tolist()))

    read = sum(len(writer.prompt_ids(each)) for each in words)
    sides = _counted(partial(writer.write, words, range(len(words))), tokens), _counted(plain, tokens)
    return Contest(*sides, lambda count: (read + count) * _a_token(model), writer.dtype)


def label(models: StandIns, sentences: Sequence[Sentence], device: torch.device) -> Contest:
    """The vote. The plain side has our batches and heads, on encoders as transformers loads them."""
    voters, words, dtype = (
        [models.voter] * models.settings.voter.count,
        _words(sentences),
        loading.fastest_dtype(device),
    )
    ours, plain = (Committee(models.tagger, voters, device) for _ in range(2))
    members, load = [plain.tagger, *plain.voters], partial(loading.load_for_inference, device=device, dtype=dtype)
    plain.tagger.model.encoder = load(AutoModelForTokenClassification, models.tagger)
    for voter in plain.voters:
        voter.model.encoder = load(AutoModel, models.voter)
    tokens = sum(len(ours.tagger.encoding.whole(sentence).ids) for sentence in sentences)
    sides = _counted(partial(ours.read, words), tokens), _counted(partial(plain.read, words), tokens)
    return Contest(*sides, lambda count: count * sum(_a_token(member.model.encoder) for member in members), dtype)


def pll(models: StandIns, sentences: Sequence[Sentence], device: torch.device) -> Contest:
    """Plain transformers masks one subword a pass and makes all logits, so it gets an eighth of the sentences."""
    name, options, words = models.pretrained("scorer"), models.settings.scorer, _words(sentences)
    scorer = Scorer(name, options.stride, device)
    model = loading.load_for_inference(AutoModelForMaskedLM, name, device, dtype=scorer.model.dtype)
    encoded = list(map(scorer.subwords.encode_prose, words))
    copies = [(ids, place) for ids, bounds in encoded[::8] for place in range(bounds[0], bounds[-1])]

    def score(batch: list[tuple[list[int], int]]) -> list[float]:
        inputs = padded_inputs([ids for ids, _ in batch], scorer.subwords.pad, device)
        rows, places = list(range(len(batch))), [place for _, place in batch]
        truth = inputs["input_ids"][rows, places]
        inputs["input_ids"][rows, places] = scorer.mask
        return model(**inputs).logits[rows, places].float().log_softmax(-1)[rows, truth].tolist()

    budget, sizes = min(token_budget(device), _MOST_LOGIT_ROWS), [bounds[-1] - bounds[0] for _, bounds in encoded]
    plain = partial(map_batches, score, copies, [len(ids) for ids, _ in copies], budget)
    passed = sum(min(options.stride or size, size) * len(item.ids) for size, item in zip(sizes, encoded, strict=True))
    sides = _counted(partial(scorer.score, words), sum(sizes)), _counted(plain, len(copies))
    return Contest(*sides, lambda _: passed * _a_token(model), model.dtype)


WORKS = {work.__name__: work for work in (train, keywords, generate, write, label, pll)}


def _words(sentences: Sequence[Sentence]) -> list[Sequence[str]]:
    return [sentence.tokens for sentence in sentences]


def _counted(work: Callable[[], object], tokens: int) -> Callable[[], int]:
    def run() -> int:
        work()
        return tokens

    return run


def _a_token(model: torch.nn.Module) -> int:
    """The operations of one forward pass."""
    return 2 * sum(own.numel() for name, own in model.named_parameters() if ".layer" in f".{name}" and own.dim() == 2)


def _timed(run: Callable[[], int], device: torch.device, seconds: float) -> tuple[int, float]:
    """The tokens and the seconds of the fastest round, after one that warms up."""
    rounds: list[tuple[int, float]] = []
    while len(rounds) < 2 or sum(taken for _, taken in rounds[1:]) < seconds:
        started, tokens = time.perf_counter(), run()
        if device.type == "cuda":
            torch.cuda.synchronize()
        rounds.append((tokens, time.perf_counter() - started))
    return min(rounds[1:], key=lambda each: each[1])


@cache
def peak(device: torch.device, dtype: torch.dtype, seconds: float) -> float:
    """Operations a second."""
    square = torch.randn(size := _SQUARE[device.type], size, device=device, dtype=dtype)
    operations, taken = _timed(_counted(lambda: square @ square.T, 2 * size**3), device, seconds)
    return operations / taken


def measure(contest: Contest, device: torch.device, seconds: float) -> dict[str, Any]:
    (tokens, taken), (plain_tokens, plain_taken) = (_timed(side, device, seconds) for side in contest[:2])
    most = peak(device, contest.dtype, seconds)
    return {
        "precision": str(contest.dtype).removeprefix("torch."),
        "tokens_per_second": tokens / taken,
        "peak_tflops": most / 1e12,
        "share_of_peak": contest.operations(tokens) / taken / most,
        "ratio_to_plain": tokens / taken / (plain_tokens / plain_taken),
    }


def distinct_sentences(models: StandIns, count: int) -> list[Sentence]:
    """The example's lengths and entities with other words, since the job does its work once for copies."""
    rng, words = random.Random(0), list(itertools.chain(*_words(models.sentences)))
    shapes = itertools.islice(itertools.cycle(models.sentences), count)
    return [replace(each, tokens=tuple(rng.choices(words, k=len(each.tokens)))) for each in shapes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cpu", "cuda"], default=loading.best_device().type)
    parser.add_argument("--size", choices=["true", "small"], help="by default, true on a GPU")
    parser.add_argument("--only", nargs="+", choices=WORKS, default=list(WORKS))
    parser.add_argument("--seconds", type=float, default=2.0, help="the least for which each side is timed")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("--device cuda: torch sees no GPU.")
    device, results = loading.prepared(torch.device(arguments.device)), {}
    stdout = take_stdout()
    size = arguments.size or ("true" if device.type == "cuda" else "small")
    hardware = torch.cuda.get_device_name() if device.type == "cuda" else f"CPU, {torch.get_num_threads()} threads"
    print(f"{hardware}; torch {torch.__version__}; models of {size} size", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="cnl-ray-benchmark-") as folder:
        models = StandIns(resolve({"preset": "gpu"}), Path(folder), true_size=size == "true")
        sentences = distinct_sentences(models, _SENTENCES[device.type])
        for name in arguments.only:
            results[name] = own = measure(WORKS[name](models, sentences, device), device, arguments.seconds)
            print(
                f"{name:<9}{own['tokens_per_second']:>10,.0f} tokens/s {own['share_of_peak']:>6.1%} of "
                f"{own['peak_tflops']:.3g} TFLOP/s in {own['precision']:<9}{own['ratio_to_plain']:>6.2f} times plain",
                file=sys.stderr if arguments.json else stdout,
                flush=True,
            )
            gc.collect()  # the next work needs the device's memory
    if arguments.json:
        print(json.dumps({"hardware": hardware, "size": size, "works": results}, indent=2), file=stdout, flush=True)


if __name__ == "__main__":
    main()
