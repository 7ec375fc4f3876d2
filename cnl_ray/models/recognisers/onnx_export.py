"""A recogniser with a span head, as one ONNX graph."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import onnxscript  # noqa: F401  torch would miss it only after the training
import torch
from torch import nn

from cnl_ray.models.library_types import Transformer
from cnl_ray.models.recognisers.span_head import SpanHead


class _EverySpan(nn.Module):
    """`SpanHead.of_words` on the whole square, since a triangle's indices would fix the number of words."""

    def __init__(self, encoder: Transformer, head: SpanHead) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, first_subwords: torch.Tensor
    ) -> torch.Tensor:
        """[batch, subwords] twice, and [batch, words] -> [batch, first word, last word, classes]"""
        states = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        words = states.gather(1, first_subwords[..., None].expand(-1, -1, states.shape[-1]))
        starts, ends, insides = self.head.project(words).chunk(3, -1)
        places, sums = torch.arange(words.shape[1]), insides.cumsum(1)
        widths = (places[None] - places[:, None]).clamp(min=0)
        means = (sums[:, None] - (sums - insides)[:, :, None]) / (widths + 1)[..., None]
        by_width = nn.functional.embedding(widths.clamp(max=len(self.head.by_width) - 1), self.head.by_width)
        hidden = starts[:, :, None] + ends[:, None] + means + by_width
        return self.head.classify(nn.functional.gelu(hidden)).softmax(-1)


def export(encoder: Transformer, head: SpanHead, file: Path) -> None:
    """Its weights go into `file`.data, since one file holds 2 GB at most."""
    encoder.set_attn_implementation("eager")
    ids, by_subword = torch.zeros(2, 7, dtype=torch.long), {0: "batch", 1: "subwords"}
    with _quiet():
        program = torch.onnx.export(
            _EverySpan(encoder, head).eval(),
            (ids, torch.ones_like(ids), torch.ones(2, 3, dtype=torch.long)),
            output_names=["probabilities"],
            dynamic_shapes=(by_subword, by_subword, {0: "batch", 1: "words"}),
            verbose=False,
        )
    assert program  # only the older exporter returns none
    program.model.graph.metadata_props.clear()
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    program.save(file, external_data=True)


@contextmanager
def _quiet() -> Iterator[None]:
    log = logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        log.setLevel(level)
