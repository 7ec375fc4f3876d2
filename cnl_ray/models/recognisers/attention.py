"""Word-to-word attention of an encoder, computed no further than the last layer asked for."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from transformers import AutoModelForTokenClassification

from cnl_ray.models.batching import map_batches, padded_inputs, token_budget
from cnl_ray.models.linears import speed_up_linears
from cnl_ray.models.loading import BERTS, load_for_inference, load_tokenizer, position_limit
from cnl_ray.models.subwords import Encoded, Subwords


class AttentionReader:
    def __init__(self, name: str, layers: Sequence[int], device: torch.device) -> None:
        tagger = load_for_inference(AutoModelForTokenClassification, name, device, attn_implementation="eager")
        self.model = tagger.base_model
        self.subwords = Subwords(load_tokenizer(name))
        self.device = device
        depth = self.model.config.num_hidden_layers
        self.layers = sorted({layer % depth for layer in layers if -depth <= layer < depth})
        self._maps = self._from_whole_model
        if self.model.config.model_type in BERTS:
            self._maps = self._from_needed_layers
            del self.model.encoder.layer[self.layers[-1] + 1 :]
            speed_up_linears(self.model, int8=False)

    def fits(self, tokens: Sequence[str]) -> bool:
        return len(self.subwords.encode(tokens).ids) <= position_limit(self.model.config)

    def read(self, sentences: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """For each sentence, [i, j] is the share of word i's attention that word j draws."""
        encoded = [self.subwords.encode(tokens) for tokens in sentences]
        return map_batches(self._read, encoded, [len(item.ids) for item in encoded], token_budget(self.device))

    def _read(self, batch: list[Encoded]) -> list[np.ndarray]:
        inputs = padded_inputs([item.ids for item in batch], self.subwords.pad, self.device)
        maps = [by_head.float().mean(1) for by_head in self._maps(**inputs)]
        attention = torch.stack(maps).mean(0).cpu().numpy()  # [batch, from, to]
        return [by_word(weights, item.bounds) for weights, item in zip(attention, batch, strict=True)]

    def _from_whole_model(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Iterator[torch.Tensor]:
        maps = self.model(input_ids=input_ids, attention_mask=attention_mask, output_attentions=True).attentions
        return (maps[layer] for layer in self.layers)

    def _from_needed_layers(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Iterator[torch.Tensor]:
        """The linear layers, which are nearly all of the cost, never see the padding."""
        real, heads = attention_mask.bool(), self.model.config.num_attention_heads

        def by_head(rows: torch.Tensor) -> torch.Tensor:  # [tokens, width] -> [batch, heads, length, head width]
            padded = rows.new_zeros(*real.shape, rows.shape[-1]).index_put_((real,), rows)
            return padded.unflatten(-1, (heads, -1)).transpose(1, 2)

        states = self.model.embeddings(input_ids=input_ids)[real]
        for index, layer in enumerate(self.model.encoder.layer):
            block = layer.attention.self
            queries, keys = by_head(block.query(states)), by_head(block.key(states))
            scores = (queries @ keys.mT).mul_(keys.shape[-1] ** -0.5).masked_fill_(~real[:, None, None], -torch.inf)
            attention = scores.softmax(-1)
            if index in self.layers:
                yield attention
            if index < self.layers[-1]:
                mixed = (attention @ by_head(block.value(states))).transpose(1, 2)[real].flatten(1)
                states = layer.feed_forward_chunk(layer.attention.output(mixed, states))


def by_word(attention: np.ndarray, bounds: list[int]) -> np.ndarray:
    """Sums what a word's subwords draw, and averages what they pay."""
    drawn = np.add.reduceat(attention[: bounds[-1], : bounds[-1]], bounds[:-1], axis=1)
    return np.asarray(np.add.reduceat(drawn, bounds[:-1], axis=0) / np.diff(bounds)[:, None])
