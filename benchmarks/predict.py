"""The speed of a folder that `cnl-ray train` wrote, beside its peers. On one thread, in CPU-seconds, loading aside.

python benchmarks/predict.py MODEL CORPUS [--vote RUN] [--sentences 3500] [--rounds 3]

The pipeline is `token-classification` on the same encoder, with an untrained layer of labels, which costs nothing. It
gets the sentences sorted by length, in batches. The sides take turns, and each counts with its best round.
"""

import argparse
import json
import os
import time
from collections.abc import Callable, Mapping
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import cnl_ray
from cnl_ray import formats
from cnl_ray.files import Location
from cnl_ray.run.graphs import graph_in

_PIPELINE_BATCH = 16
_SINGLE = 100  # sentences


def seconds(sides: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    best = dict.fromkeys(sides, float("inf"))
    for _ in range(rounds):
        for name, work in sides.items():
            started = time.process_time()
            work()
            best[name] = min(best[name], time.process_time() - started)
    return best


def measure(folder: str, corpus: str, vote: str | None, count: int, rounds: int) -> dict[str, object]:
    import torch
    from transformers import pipeline

    from cnl_ray.inference.graph import Graph, inputs_of

    if not (file := graph_in(Location.parse(folder))):
        raise SystemExit(f"{folder}: `cnl-ray train` did not write it.")
    sentences = list(islice(cycle(formats.read(corpus)), count))
    texts, model = [" ".join(sentence.tokens) for sentence in sentences], cnl_ray.load(folder)
    sides: dict[str, Callable[[], object]] = {"ours": lambda: list(model.many(texts))}
    for name, dtype in (("pipeline", torch.float32), ("pipeline in bf16", torch.bfloat16)):
        peer = pipeline("token-classification", folder, device="cpu", dtype=dtype, aggregation_strategy="simple")
        sides[name] = partial(peer, sorted(texts, key=len), batch_size=_PIPELINE_BATCH)
    if vote:
        committee = cnl_ray.load(vote, arm="vote")
        sides["vote"] = lambda: list(committee.many(texts))
    spent = seconds(sides, rounds)

    graph, alone, bare = Graph(Path(file.path)), 0.0, 0.0
    for text, sentence in islice(zip(texts, sentences, strict=True), _SINGLE):
        if len(list(graph.windows.bounds(sentence.tokens))) == 1:
            inputs = inputs_of([graph.windows.encode(sentence.tokens)])
            own = seconds({"ours": partial(model, text), "bare": partial(graph.session.run, None, inputs)}, rounds)
            alone, bare = alone + own["ours"], bare + own["bare"]
    return {
        "graph": file.name,
        "sentences": count,
        "sentences_per_cpu_second": {name: round(count / own, 1) for name, own in spent.items()},
        "times_as_fast_as": {name: round(own / spent["ours"], 2) for name, own in spent.items() if name != "ours"},
        "one_sentence_over_the_bare_session": round(alone / bare, 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("--vote", metavar="RUN", help="a run with voters, or its models/")
    parser.add_argument("--sentences", type=int, default=3500)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # before torch and the graph read it
    print(json.dumps(measure(given.model, given.corpus, given.vote, given.sentences, given.rounds), indent=1))


if __name__ == "__main__":
    main()
