"""How the job grows: with the corpus, unlabelled text, the index, the sentence and the cluster.

    python benchmarks/scaling.py [--json] [--only sizes text vectors long_sentence nodes] [--lines 10000 100000]

`sizes`, `text` and `nodes` use tiny models, so that what they time is the job's own machinery. `nodes` needs root.
"""

import argparse
import itertools
import json
import multiprocessing
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # for the tiny models and the sandbox of the tests

from peers.memory import forget_peak, peak_megabytes
from peers.output import take_stdout

import cnl_ray
from cnl_ray import formats
from cnl_ray.config import resolve
from cnl_ray.core import cnlc
from cnl_ray.core.mentions import MentionPool

BASE_SENTENCES = 200
VECTORS, WIDTH, BLOCK, QUERIES = 1_000_000, 384, 20_000, 1000


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def job_settings(folder: Path, times: int) -> dict[str, Any]:
    """A corpus of varied copies of the embedded one. Larger jobs reuse the first's models, to write alike."""
    from tests import tiny

    gold, rng = tiny.example("train"), random.Random(0)
    pool = MentionPool(gold)
    labels = {label for sentence in gold for label in cnlc.encode(sentence)}  # the generator has tags for no others
    drawn = (pool.vary(rng.choice(gold), rng, share=1) for _ in itertools.count())
    known = (sentence for sentence in drawn if labels.issuperset(cnlc.encode(sentence)))
    varied = itertools.islice(known, BASE_SENTENCES * times - len(gold))
    train = tiny.write_corpus(folder / f"train-{times}.jsonl", [*gold, *varied])
    if not (folder / "tiny").exists():
        tiny.build_models(folder / "tiny")
    settings = tiny.tiny_settings(folder / "tiny", data__train=str(train), generation__plain=1, generation__fused=1)
    for role in ("tagger", "generator") if times > 1 else ():
        settings |= {f"{role}.model": str(folder / "run-1" / "models" / role), f"{role}.trained": True}
    return dict(settings)


def timed_job(settings: dict[str, Any], out: Path) -> dict[str, Any]:
    started = time.monotonic()
    report = cnl_ray.augment(out=out, settings=settings)
    seconds, sentences = time.monotonic() - started, report["gold"]["sentences"]
    return {
        "sentences": sentences,
        "seconds": seconds,
        "ms_a_sentence": 1000 * seconds / sentences,
        "steady_ms_a_sentence": 1000 * 2 / steady_rate(out),
        "driver_mb": peak_megabytes(),
        "step_seconds": {step["name"]: round(step["seconds"], 1) for step in report["run"]["steps"]},
    }


def steady_rate(run: Path, step: str = "score") -> float:
    """Candidates a second, from the time when a quarter of the shards were scored."""
    import pyarrow.parquet as pq

    finished = sorted((shard.stat().st_mtime, pq.read_metadata(shard).num_rows) for shard in run.glob(f"work/{step}/*"))
    warm = finished[len(finished) // 4 :]
    return float(sum(rows for _, rows in warm[1:]) / (warm[-1][0] - warm[0][0]))


def sizes(folder: Path) -> dict[str, Any]:
    runs = {f"{n}x": in_new_process(timed_job, job_settings(folder, n), folder / f"run-{n}") for n in (1, 10, 100)}
    figures = ("ms_a_sentence", "steady_ms_a_sentence", "driver_mb")
    return runs | {"100x over 10x": {name: runs["100x"][name] / runs["10x"][name] for name in figures}}


def text_settings(folder: Path, lines: int) -> dict[str, Any]:
    """The default preset, with that many lines of running text: the example's sentences, no two alike."""
    from tests import tiny

    if not (models := folder / "tiny-writing").exists():
        tiny.build_writer(tiny.build_models(models) / "llama", models / "roberta")
    gold, rng = tiny.example("train"), random.Random(0)
    pool, words = (
        MentionPool(gold),
        sorted({token for sentence in gold for token in sentence.tokens if token.islower()}),
    )
    with (path := folder / f"text-{lines}.txt").open("w", encoding="utf-8") as file:
        for _ in range(lines):
            *tokens, last = pool.vary(rng.choice(gold), rng).tokens
            print("".join(formats.spaced(cnl_ray.Sentence((*tokens, *rng.sample(words, 2), last)))), file=file)
    changes = tiny.tiny_recipe(models, str(models / "llama")) | {"mentions__samples": 0, "harvest__sentences": 0}
    changes["scorer__stride"] = 1  # one pass a line, so that the models hide less of the job's own time
    return dict(tiny.tiny_settings(models, data__unlabelled=str(path), **changes))


def timed_text(settings: dict[str, Any], out: Path) -> dict[str, Any]:
    report = cnl_ray.augment(out=out, settings=settings)["run"]
    return {
        "driver_mb": peak_megabytes(),
        "step_seconds": {s["name"]: s["seconds"] for s in report["steps"] if not s["reused"]},
    }


def text(folder: Path, sizes: list[int]) -> dict[str, Any]:
    """Each size runs in the folder of the one before, and so repeats only what depends on the text."""
    in_new_process(timed_text, text_settings(folder, 100), folder / "run-text")
    figures = {}
    for lines in sizes:
        settings, started = text_settings(folder, lines), time.monotonic()
        own = in_new_process(timed_text, settings, folder / "run-text")
        seconds = time.monotonic() - started
        steady = steady_rate(folder / "run-text", "text-score")
        figures[f"{lines} lines"] = {
            "seconds": seconds,
            "ms_a_line": 1000 * seconds / lines,
            "steady_ms_a_line": 1000 / steady,
        } | own
        print(lines, figures[f"{lines} lines"], file=sys.stderr, flush=True)
    return figures


def vector_blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Unit vectors around 5,000 topics that share a space of 48 dimensions, with some noise in all the others."""
    rng = np.random.default_rng(0)
    topics, space = rng.standard_normal((5000, 48), np.float32), rng.standard_normal((48, WIDTH), np.float32)
    for start in range(0, VECTORS, BLOCK):
        latent = topics[rng.integers(len(topics), size=BLOCK)] + 0.7 * rng.standard_normal((BLOCK, 48), np.float32)
        block = latent @ space + 2 * rng.standard_normal((BLOCK, WIDTH), np.float32)
        yield np.arange(start, start + BLOCK), block / np.linalg.norm(block, axis=1, keepdims=True)


def vectors(folder: Path) -> dict[str, Any]:
    import faiss

    from cnl_ray.models.retrieval.index import build_index, load_index, save_index

    settings, path = resolve({"preset": "quick"}).retrieval, folder / "vectors.faiss"
    started = time.monotonic()
    save_index(build_index(vector_blocks, VECTORS, settings.approximate_from), str(path))
    built, peak = time.monotonic() - started, peak_megabytes()
    index, queries, depth = load_index(str(path), False), next(vector_blocks())[1][:QUERIES], settings.top_n + 1
    started = time.monotonic()
    found = index.search(queries, depth)[1]
    searched = time.monotonic() - started
    exact = faiss.ResultHeap(QUERIES, depth, keep_max=True)
    for numbers, block in vector_blocks():
        scores, positions = faiss.knn(queries, block, depth, faiss.METRIC_INNER_PRODUCT)
        exact.add_result(scores, numbers[positions])
    exact.finalize()
    hits = sum(len(set(ours) & set(true[1:])) for ours, true in zip(found, exact.I, strict=True))  # itself aside
    return {
        "vectors": index.ntotal,
        "index": type(index).__name__,
        "build_seconds": built,
        "build_peak_mb": peak,
        "file_mb": path.stat().st_size / 2**20,
        "queries_a_second": QUERIES / searched,
        "recall": hits / (QUERIES * settings.top_n),
    }


def scoring_costs(exact: bool) -> dict[str, Any]:
    from cnl_ray.models.loading import CPU
    from cnl_ray.models.scorer import Scorer
    from tests.tiny import example

    settings = resolve({"preset": "quick"}).scorer
    scorer = Scorer(settings.model, 0 if exact else settings.stride, CPU, settings.int8)
    words, figures = [token for sentence in example("train") for token in sentence.tokens], {}
    for length in (25, 100, 350):
        forget_peak()
        started = time.monotonic()
        scorer.score([words[:length]])
        figures[f"{length} words"] = {"seconds": time.monotonic() - started, "peak_mb": peak_megabytes()}
    return figures


def long_sentence(_folder: Path) -> dict[str, Any]:
    return {"strided": in_new_process(scoring_costs, False), "exact": in_new_process(scoring_costs, True)}


def nodes(folder: Path) -> dict[str, Any]:
    import pytest

    from tests.faults.sandbox import Sandbox
    from tests.faults.services import Nodes
    from tests.tiny import as_arguments

    cnl_ray.augment(out=folder / "run-1", settings=job_settings(folder, 1))
    (folder / "sandbox").mkdir()
    try:
        sandbox = Sandbox(folder / "sandbox")
    except pytest.skip.Exception as reason:
        return {"skipped": str(reason)}
    with closing(sandbox):
        cluster, rates = Nodes(sandbox, "--num-cpus=1"), []
        for count in (1, 2):
            if count == 2:
                cluster.add("--num-cpus=1")
            out, arguments = folder / f"nodes-{count}", as_arguments(job_settings(folder, 20) | {"data.shard_size": 20})
            cluster.submit("python", "jobs/augment.py", "--out", out, *arguments).succeed()
            rates.append(steady_rate(out))
    return {
        "shards": len(list(out.glob("work/score/*"))),
        "candidates_a_second": {"1 node": rates[0], "2 nodes": rates[1]},
        "ratio": rates[1] / rates[0],
    }


def describe(figures: dict[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield f"{indent}{name}"
            yield from describe(value, indent + "  ")
        else:
            yield f"{indent + name:<32}{round(value, 3) if isinstance(value, float) else value}"


def main() -> None:
    parts: dict[str, Any] = {part.__name__: part for part in (sizes, text, vectors, long_sentence, nodes)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--lines", nargs="+", type=int, default=[10**4, 10**5, 10**6], help="the sizes of `text`")
    arguments, results = parser.parse_args(), {}
    with take_stdout() as stdout, tempfile.TemporaryDirectory() as folder:
        for name in arguments.only:
            results[name] = in_new_process(parts[name], Path(folder), *[arguments.lines] * (name == "text"))
            if not arguments.json:
                print("\n".join(describe({name: results[name]})), file=stdout, flush=True)
        if arguments.json:
            print(json.dumps(results, indent=1), file=stdout)


if __name__ == "__main__":
    main()
