"""Makes a trained recogniser's folder one that runs without torch, and scores each form that it then holds."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from cnl_ray.config import FORMAT_VERSION
from cnl_ray.core import metrics
from cnl_ray.core.errors import JobError
from cnl_ray.core.seeding import rng_for, sample_stream
from cnl_ray.core.sentence import Sentence
from cnl_ray.files import Json, Location
from cnl_ray.inference.graph import Graph
from cnl_ray.inference.quantising import quantise
from cnl_ray.models.loading import CPU, position_limit
from cnl_ray.models.recognisers.onnx_export import export
from cnl_ray.models.recognisers.recogniser import Recogniser
from cnl_ray.models.recognisers.span_head import SpanHead
from cnl_ray.models.subwords import Vocabulary
from cnl_ray.run.graphs import FLOAT, GRAPH_SETTINGS, QUANTISED, files_for

log = logging.getLogger(__name__)

MOST_LOSS = 0.5  # points of micro F1 on dev
MOST_DIFFERING = 0.025  # of two graphs' entities, for a larger loss to pass as chance
_SAMPLE = 64  # sentences, which show the quantiser the large channels
_COMPARED = 32  # sentences
_ROUNDED_OTHERWISE = 0.01  # of the entities, at most


def add_graphs(folder: Path, gold: Sequence[Sentence], dev: Sequence[Sentence]) -> Json:
    """Returns the graph that will be used, each graph's size and scores, and what quantising lost."""
    recogniser = Recogniser.load(str(folder), CPU)
    encoder, head, windows = recogniser.model.encoder, cast(SpanHead, recogniser.model.head), recogniser.encoding
    sample = sample_stream(gold, _SAMPLE, rng_for("quantising"))
    compared = [*dev[:_COMPARED], max(gold, key=lambda sentence: len(sentence.tokens))]
    expected = recogniser.predict(compared)
    subwords = Vocabulary.of(recogniser.tokenizer)._asdict()
    del subwords["definition"]
    settings = {"format_version": FORMAT_VERSION, "classes": head.classes, "crossing": recogniser.crossing}
    settings |= {"positions": position_limit(encoder.config), "subwords": subwords}
    (stored := Location.parse(folder / GRAPH_SETTINGS)).write_json(settings)

    try:
        export(encoder, head, folder / FLOAT)
    except RuntimeError as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise JobError(f"torch cannot write a {encoder.config.model_type} encoder as ONNX: {cause}") from error
    exact = Graph(folder / FLOAT)
    if not _agree(expected, exact.predict(compared)):
        raise JobError(f"the ONNX graph of this {encoder.config.model_type} encoder labels otherwise than its weights.")
    found = {FLOAT: exact.predict(dev)}
    del exact
    parts = (each.tokens[start:end] for each in sample for start, end in windows.bounds(each.tokens))
    quantise(folder / FLOAT, folder / QUANTISED, map(windows.encode, parts))
    found[QUANTISED] = Graph(folder / QUANTISED).predict(dev)
    scores = {name: metrics.score(dev, own) for name, own in found.items()}
    if is_too_lossy(loss := scores[FLOAT]["micro_f1"] - scores[QUANTISED]["micro_f1"], *found.values()):
        log.info(f"The quantised graph loses {loss:.1f} points on dev, so it is left out and the float graph is used.")
        (folder / QUANTISED).unlink()
        del scores[QUANTISED]

    stored.write_json(settings | {"bytes": {file.name: file.stat().st_size for file in sorted(folder.iterdir())}})
    graphs = {}
    for name, own in scores.items():
        files = files_for(name)
        graphs[name] = {"files": files, "bytes": sum((folder / file).stat().st_size for file in files), "dev": own}
    return {"graph": QUANTISED if QUANTISED in graphs else FLOAT, "graphs": graphs, "quantising_loss": loss}


def is_too_lossy(loss: float, exact: Sequence[Sentence], rounded: Sequence[Sentence]) -> bool:
    """Rounding tips a few close calls either way, and on a small dev two of them are already half a point."""
    shared, ours, theirs = metrics.match_counts(exact, rounded).sum(0)
    differing, entities = ours + theirs - 2 * shared, max(ours + theirs, 1)
    by_chance = 2 * 100 * differing**0.5 / entities  # two standard errors, in points
    return bool(loss > MOST_LOSS and (loss > by_chance or differing > MOST_DIFFERING * entities))


def _agree(first: Sequence[Sentence], second: Sequence[Sentence]) -> bool:
    """But for the odd entity that rounding decides."""
    shared, ours, theirs = metrics.match_counts(first, second).sum(0)
    return bool(ours + theirs - 2 * shared <= 2 + _ROUNDED_OTHERWISE * ours)
