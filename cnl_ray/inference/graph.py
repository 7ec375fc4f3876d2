"""A recogniser as an ONNX graph, which gives every span of a window its classes' probabilities."""

import os
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import Span, labelled
from cnl_ray.files import Location
from cnl_ray.models.recognisers.windows import Windows
from cnl_ray.models.subwords import Encoded, Subwords, Vocabulary
from cnl_ray.run.graphs import TOKENIZER_FILE, read_settings

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or else it reports to its maker, from the import on
import onnxruntime

_BATCH_SUBWORDS = 384


def session_of(file: Path) -> onnxruntime.InferenceSession:
    options, threads = onnxruntime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0  # as Ray sets it for each worker
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    slower = ["SkipLayerNormFusion"]  # its kernel took a fifth of the quantised graph's time
    return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"], disabled_optimizers=slower)


def inputs_of(batch: Sequence[Encoded]) -> dict[str, np.ndarray]:
    """Of windows with the same number of subwords."""
    ids, firsts = np.array([each.ids for each in batch], np.int64), [each.bounds[:-1] for each in batch]
    words = max(map(len, firsts))
    padded = np.array([own + [0] * (words - len(own)) for own in firsts], np.int64)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "first_subwords": padded}


class Graph:
    """Threads may predict at once."""

    def __init__(self, file: Path) -> None:
        settings = read_settings(Location.parse(file.parent))
        vocabulary = Vocabulary((file.parent / TOKENIZER_FILE).read_text(encoding="utf-8"), **settings["subwords"])
        self.windows, self.session = Windows(Subwords(vocabulary), settings["positions"]), session_of(file)
        self.classes, self.crossing = list(map(tuple, settings["classes"])), settings["crossing"]

    def predict(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        places = [(index, *own) for index, each in enumerate(sentences) for own in self.windows.bounds(each.tokens)]
        windows = [self.windows.encode(sentences[index].tokens[start:end]) for index, start, end in places]
        found: list[list[Span]] = [[] for _ in sentences]
        for batch in _of_equal_length(windows):
            (probabilities,) = self.session.run(None, inputs_of([windows[at] for at in batch]))
            for (index, start, end), own in zip(map(places.__getitem__, batch), probabilities, strict=True):
                found[index] += [span.moved(start) for span in self._spans(own[: end - start, : end - start])]
        return [labelled(sentence, spans, self.crossing) for sentence, spans in zip(sentences, found, strict=True)]

    def _spans(self, probabilities: np.ndarray) -> Iterator[Span]:
        """Of [first word, last word, classes], those whose likeliest class is an entity."""
        best = np.triu(probabilities.argmax(-1))
        for first, last in np.argwhere(best).tolist():
            kind = best[first, last]
            yield Span(float(probabilities[first, last, kind]), first, last + 1, self.classes[kind])


def _of_equal_length(windows: Sequence[Encoded]) -> Iterator[list[int]]:
    """Batches of their places. Rounding to 8 bits magnifies what padding changes, and neighbours must not matter."""
    lengths = [len(window.ids) for window in windows]
    for length, group in groupby(sorted(range(len(lengths)), key=lengths.__getitem__), lengths.__getitem__):
        places, size = list(group), max(1, _BATCH_SUBWORDS // length)
        yield from (places[at : at + size] for at in range(0, len(places), size))
