"""A causal language model, one token at a time, with a cache that finished rows leave."""

import inspect

import torch
from torch.nn.functional import pad, rms_norm, scaled_dot_product_attention

from cnl_ray.models.library_types import Transformer, TransformerCache
from cnl_ray.models.linears import joined, speed_up_linears

_LLAMAS = ("llama", "qwen2")  # one layout of layers


class CausalSteps:
    """For any model. `start` and `step` return the next token's logits, [rows, vocabulary]."""

    def __init__(self, model: Transformer) -> None:
        self.model = model
        is_renamed = "cache" in inspect.signature(model.forward).parameters  # by transformers 5.27
        self.cache_name = "cache" if is_renamed else "past_key_values"
        speed_up_linears(model, int8=False)  # these models have outliers that int8 turns into nonsense

    def start(self, ids: torch.Tensor, mask: torch.Tensor, rows: torch.Tensor, room: int) -> torch.Tensor:
        """Reads prompts that are padded on the left. `rows` has each row's prompt, which `room` tokens may follow."""
        self.cache: TransformerCache = None
        self.mask = mask
        logits = self._forward(ids)[rows]
        self.keep(rows)
        return logits

    def step(self, ids: torch.Tensor) -> torch.Tensor:
        self.mask = pad(self.mask, (0, 1), value=1)
        return self._forward(ids[:, None])

    def keep(self, rows: torch.Tensor) -> None:
        self.mask = self.mask[rows]
        self.cache.batch_select_indices(rows)

    def _positions(self, ids: torch.Tensor) -> torch.Tensor:
        return (self.mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]

    def _forward(self, ids: torch.Tensor) -> torch.Tensor:
        options = {self.cache_name: self.cache, "use_cache": True, "logits_to_keep": 1}
        output = self.model(ids, attention_mask=self.mask, position_ids=self._positions(ids), **options)
        self.cache = output[self.cache_name]
        return output.logits[:, -1]


class LlamaSteps(CausalSteps):
    """Writes into one cache. transformers copies the whole of its own at every token, and once more for each head."""

    def __init__(self, model: Transformer) -> None:
        for layer in model.model.layers:
            attention, mlp = layer.self_attn, layer.mlp
            attention.all_proj = joined(attention.q_proj, attention.k_proj, attention.v_proj)
            mlp.both_proj = joined(mlp.gate_proj, mlp.up_proj)
            del attention.q_proj, attention.k_proj, attention.v_proj, mlp.gate_proj, mlp.up_proj
        super().__init__(model)
        self.layers, self.head_width = model.model.layers, model.model.layers[0].self_attn.head_dim
        self.heads, self.key_heads = model.config.num_attention_heads, model.config.num_key_value_heads

    def start(self, ids: torch.Tensor, mask: torch.Tensor, rows: torch.Tensor, room: int) -> torch.Tensor:
        self.mask, self.cache, width = mask, self._empty(len(ids), ids.shape[1]), ids.shape[1]
        logits, prompts = self._forward(ids)[rows], self.cache
        self.mask, self.cache = mask[rows], self._empty(len(rows), width + room)
        for cache, own in zip(self.cache, prompts, strict=True):
            cache[..., :width, :] = own[:, rows]
        return logits

    def keep(self, rows: torch.Tensor) -> None:
        """Cheap where most rows stay in their place."""
        moved, width = (rows != torch.arange(len(rows), device=rows.device)).nonzero()[:, 0], self.mask.shape[1]
        self.cache[:, :, moved, :, :width] = self.cache[:, :, rows[moved], :, :width]
        self.mask = self.mask[rows]

    def _empty(self, rows: int, length: int) -> torch.Tensor:
        shape = (len(self.layers), 2, rows, self.key_heads, length, self.head_width)  # keys and values
        return torch.empty(shape, dtype=self.model.dtype, device=self.model.device)

    def _forward(self, ids: torch.Tensor) -> torch.Tensor:
        body, (size, new), width = self.model.model, ids.shape, self.mask.shape[1]
        states, group = body.embed_tokens(ids), self.heads // self.key_heads
        cos, sin = (part[:, None] for part in body.rotary_emb(states, self._positions(ids)))
        sin = torch.cat([-sin[..., : self.head_width // 2], sin[..., self.head_width // 2 :]], -1)
        places = torch.arange(width, device=ids.device)
        sees = (places <= places[-new:, None]) & self.mask[:, None].bool() | (places == places[-new:, None])
        # The heads that share keys ask as one head with more queries, so the cache is read once.
        hidden = torch.where(sees, 0.0, -torch.inf).to(states.dtype).repeat(1, group, 1)[:, None]
        for layer, cache in zip(self.layers, self.cache[:, :, :size, :, :width], strict=True):
            projected = layer.self_attn.all_proj(_normed(layer.input_layernorm, states))
            by_head = projected.unflatten(-1, (-1, self.head_width)).transpose(1, 2)  # [rows, heads, new, head width]
            turned = by_head[:, : -self.key_heads]
            turned = torch.addcmul(turned * cos, turned.roll(self.head_width // 2, -1), sin)
            cache[0, :, :, -new:], cache[1, :, :, -new:] = turned[:, self.heads :], by_head[:, -self.key_heads :]
            queries = turned[:, : self.heads].reshape(size, self.key_heads, group * new, -1)
            mixed = scaled_dot_product_attention(queries, cache[0], cache[1], hidden)
            states = states + layer.self_attn.o_proj(
                mixed.reshape(size, self.heads, new, -1).transpose(1, 2).flatten(2)
            )
            gates, values = layer.mlp.both_proj(_normed(layer.post_attention_layernorm, states)).chunk(2, -1)
            states = states + layer.mlp.down_proj(layer.mlp.act_fn(gates) * values)
        return self.model.lm_head(_normed(body.norm, states[:, -1]))


def _normed(norm: Transformer, states: torch.Tensor) -> torch.Tensor:
    return rms_norm(states, norm.weight.shape, norm.weight, norm.variance_epsilon)


def steps_of(model: Transformer) -> CausalSteps:
    """The model is theirs from here on."""
    is_llama = model.config.model_type in _LLAMAS and not getattr(model.config, "sliding_window", None)
    return (LlamaSteps if is_llama else CausalSteps)(model)
