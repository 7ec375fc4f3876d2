"""A BERT's layers over the real subwords of a batch. On a CPU, padding costs as much as text."""

import torch

from cnl_ray.models.adapters import AdaptedLinear, for_products
from cnl_ray.models.library_types import Transformer
from cnl_ray.models.loading import BERTS


def suits(encoder: Transformer) -> bool:
    config, body = encoder.config, encoder.base_model
    if config.model_type not in BERTS or config.is_decoder:
        return False
    first = body.encoder.layer[0].attention.self.query
    return isinstance(first, AdaptedLinear) and first.is_whole_on_cpu


def last_states(body: Transformer, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
    """[batch, subwords, width], with zeros for the padding. Only the attention sees the batch as a rectangle."""
    real, heads = attention_mask.flatten().nonzero()[:, 0], body.config.num_attention_heads
    hidden = torch.where(attention_mask.bool(), 0.0, -torch.inf)[:, None, None]

    def padded(rows: torch.Tensor) -> torch.Tensor:
        return rows.new_zeros(input_ids.numel(), rows.shape[1]).index_copy_(0, real, rows).unflatten(0, input_ids.shape)

    def by_head(rows: torch.Tensor) -> torch.Tensor:
        return padded(rows).unflatten(-1, (heads, -1)).transpose(1, 2)

    rows = body.embeddings(input_ids=input_ids).flatten(0, 1).index_select(0, real)
    for layer in body.encoder.layer:
        block, inputs = layer.attention.self, for_products(rows)
        queries, keys, values = (by_head(project(inputs)) for project in (block.query, block.key, block.value))
        scores = torch.add(hidden.to(queries.dtype), queries @ keys.mT, alpha=queries.shape[-1] ** -0.5)
        mixed = (scores.softmax(-1) @ values).transpose(1, 2).reshape(input_ids.numel(), -1)
        rows = layer.attention.output(mixed.index_select(0, real), rows)
        rows = layer.output(layer.intermediate(rows), rows)
    return padded(rows)
