"""BART's and mBART's decoder, with a cache in which each row moves at its own pace and that finished rows leave."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import torch
from torch.nn.functional import scaled_dot_product_attention

from cnl_ray.models.batching import bounded_batches, pad, padded_inputs, token_budget
from cnl_ray.models.library_types import Transformer

MODEL_TYPES = ("bart", "mbart")

_Block: TypeAlias = Callable[[torch.Tensor], torch.Tensor]


class _Layout:
    """Where one step's tokens belong. First comes each row's last token, then all the earlier ones."""

    def __init__(self, ids: Sequence[Sequence[int]], lengths: Sequence[int], device: torch.device) -> None:
        places = [(row, len(new) - 1) for row, new in enumerate(ids)]
        runs: dict[int, range] = {}  # for each row with earlier tokens, their places
        for row, new in enumerate(ids):
            if len(new) > 1:
                runs[row] = range(len(places), len(places) + len(new) - 1)
                places += [(row, offset) for offset in range(len(new) - 1)]
        columns = [(ids[row][offset], row, lengths[row] + offset) for row, offset in places]
        self.ids, self.rows, self.positions = torch.tensor(columns, device=device).unbind(1)
        self.size = len(ids)
        reach = max(position for _, _, position in columns) + 1
        self.sees = torch.arange(reach, device=device) <= self.positions[:, None]  # [tokens, reach]
        self.run_rows = torch.tensor(list(runs), dtype=torch.long, device=device)
        self.runs = pad(list(runs.values()) or [[]], 0, device)  # [rows with runs, longest run]
        self.in_run = self.runs.flatten().nonzero()[:, 0]


class BartSteps:
    def __init__(self, model: Transformer, sources: Sequence[tuple[int, ...]], longest: int) -> None:
        """Encodes each source once, however many rows sample from it."""
        self.decoder, self.device = model.get_decoder(), model.device
        self.heads: int = model.config.decoder_attention_heads
        self.norm_first = model.config.model_type == "mbart"
        self.lengths = [0] * len(sources)
        self.visible = pad([[1] * len(source) for source in sources], 0, self.device).bool()  # [rows, source]

        def caches(length: int) -> list[torch.Tensor]:
            shape = (2, len(sources), self.heads, length, model.config.d_model // self.heads)  # keys and values
            return [torch.zeros(shape, dtype=model.dtype, device=self.device) for _ in self.decoder.layers]

        self.memory, self.past = caches(self.visible.shape[1]), caches(longest)
        distinct = list(dict.fromkeys(sources))
        for batch in bounded_batches(list(map(len, distinct)), token_budget(self.device)):
            place = {distinct[index]: position for position, index in enumerate(batch)}
            rows = [row for row, source in enumerate(sources) if source in place]
            inputs = padded_inputs(list(place), model.config.pad_token_id, self.device)
            encoded = model.get_encoder()(**inputs).last_hidden_state
            for layer, memory in zip(self.decoder.layers, self.memory, strict=True):
                for cache, project in zip(memory, (layer.encoder_attn.k_proj, layer.encoder_attn.v_proj), strict=True):
                    projected = self._by_head(project(encoded)).transpose(1, 2)
                    cache[rows, :, : encoded.shape[1]] = projected[[place[sources[row]] for row in rows]]

    def step(self, ids: Sequence[Sequence[int]]) -> torch.Tensor:
        """Appends one or more ids to each of the cache's first rows. Returns [rows, width], the state of each last."""
        layout, positions = _Layout(ids, self.lengths, self.device), self.decoder.embed_positions
        states = self.decoder.embed_tokens(layout.ids) + positions.weight[layout.positions + positions.offset]
        states = self.decoder.layernorm_embedding(states)  # [tokens, width]
        for layer, past, memory in zip(self.decoder.layers, self.past, self.memory, strict=True):
            inputs = layer.self_attn_layer_norm(states) if self.norm_first else states
            for cache, project in zip(past, (layer.self_attn.k_proj, layer.self_attn.v_proj), strict=True):
                cache[layout.rows, :, layout.positions] = self._by_head(project(inputs))
            if layer is self.decoder.layers[-1]:
                states = states[: layout.size]  # nothing reads the earlier tokens' last states
            to_past = partial(self._attend, layer.self_attn, past, layout.sees, layout)
            to_source = partial(self._attend, layer.encoder_attn, memory, self.visible[layout.rows], layout)
            states = self._residual(states, layer.self_attn_layer_norm, to_past)
            states = self._residual(states, layer.encoder_attn_layer_norm, to_source)
            states = self._residual(states, layer.final_layer_norm, partial(self._feed_forward, layer))
        for row, new in enumerate(ids):
            self.lengths[row] += len(new)
        return self.decoder.layer_norm(states) if self.norm_first else states

    def move_row(self, source: int, target: int) -> None:
        self.visible[target], self.lengths[target] = self.visible[source], self.lengths[source]
        for cache in (*self.memory, *(past[:, :, :, : self.lengths[source]] for past in self.past)):
            cache[:, target] = cache[:, source]

    def _residual(self, states: torch.Tensor, norm: _Block, block: _Block) -> torch.Tensor:
        return states + block(norm(states)) if self.norm_first else norm(states + block(states))

    def _attend(
        self, block: Transformer, cache: torch.Tensor, sees: torch.Tensor, layout: _Layout, states: torch.Tensor
    ) -> torch.Tensor:
        """Reading the cache is the cost here, so a row's earlier tokens read it together."""
        queries, size = self._by_head(block.q_proj(states)), layout.size
        keys, values = cache[:, :size, :, : sees.shape[1]]
        mixed = scaled_dot_product_attention(queries[:size, :, None], keys, values, sees[:size, None, None])[:, :, 0]
        if len(states) > size:
            rows, runs = layout.run_rows, layout.runs
            earlier = scaled_dot_product_attention(
                queries[runs].transpose(1, 2), keys[rows], values[rows], sees[runs][:, None]
            )
            mixed = torch.cat([mixed, earlier.transpose(1, 2).flatten(0, 1)[layout.in_run]])
        return block.out_proj(mixed.flatten(1))

    @staticmethod
    def _feed_forward(layer: Transformer, states: torch.Tensor) -> torch.Tensor:
        return layer.fc2(layer.activation_fn(layer.fc1(states)))

    def _by_head(self, states: torch.Tensor) -> torch.Tensor:
        return states.unflatten(-1, (self.heads, -1))
