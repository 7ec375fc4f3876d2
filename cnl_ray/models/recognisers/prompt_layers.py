"""The layers between PromptNER's encoder and its answers."""

import torch
from torch import nn

LAYERS, HEADS, INNER, DROPOUT = 3, 8, 1024, 0.1
NEVER = -1e4  # the logit of padding
_SHAPES_APART = 8


def rounded_up(length: int) -> int:
    """oneDNN compiles its kernels anew for each shape, and remembers only a few."""
    return length + -length % _SHAPES_APART


class BiLSTM(nn.Module):
    """Reads each sentence backwards from its own end, since packed sequences miss oneDNN's kernel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.onward, self.back = (
            nn.ModuleList(nn.LSTM(width, width // 2, batch_first=True) for _ in range(LAYERS)) for _ in "ob"
        )
        self.norm, self.dropout = nn.LayerNorm(width), nn.Dropout(DROPOUT)

    def forward(self, words: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
        states, length = words, words.shape[1]
        mirror = ((counts[:, None] - 1 - torch.arange(length, device=words.device)) % length)[..., None]
        for index, (onward, back) in enumerate(zip(self.onward, self.back, strict=True)):
            states = self.dropout(states) if index else states
            backwards = back(states.take_along_dim(mirror, 1))[0].take_along_dim(mirror, 1)
            states = torch.cat([onward(states)[0], backwards], -1)
        return self.norm(words + states)  # untrained, the LSTM alone makes all words look alike


class Attention(nn.Module):
    """Written out: on a CPU in bf16, torch's own kernel takes four times as long to train."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(
        self, asking: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, bias: torch.Tensor | None = None
    ) -> torch.Tensor:
        parts = self.query(asking), self.key(keys), self.value(values)
        query, key, value = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in parts)
        scores = (query / query.shape[-1] ** 0.5) @ key.mT
        scores = scores if bias is None else scores + bias.to(scores.dtype)
        return self.out((scores.softmax(-1) @ value).transpose(1, 2).flatten(2))


class DecoderLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.among_slots, self.to_words = Attention(width), Attention(width)
        self.feed = nn.Sequential(nn.Linear(width, INNER), nn.ReLU(), nn.Linear(INNER, width))
        self.norms, self.dropout = nn.ModuleList(nn.LayerNorm(width) for _ in range(3)), nn.Dropout(DROPOUT)

    def forward(
        self, states: torch.Tensor, first: torch.Tensor, words: torch.Tensor, bias: torch.Tensor
    ) -> torch.Tensor:
        """As in DETR, each slot's `first` state is added to its queries and keys."""
        named = states + first
        states = self.norms[0](states + self.dropout(self.among_slots(named, named, states)))
        states = self.norms[1](states + self.dropout(self.to_words(states + first, words, words, bias)))
        return self.norms[2](states + self.dropout(self.feed(states)))


class Bounds(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_word, self.of_prompt = nn.Linear(width, 2 * width), nn.Linear(width, 2 * width)
        self.weight = nn.Parameter(torch.randn(2, width) / width**0.5)

    def forward(self, prompts: torch.Tensor, words: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
        """[batch, prompts, words, 2]: the logits that a word is the first of the prompt's entity, and the last."""
        prompts, words = self.of_prompt(prompts), self.of_word(words)
        weight = torch.block_diag(*self.weight).T.to(words.dtype)
        logits = [  # a sentence at a time, so that its pairs stay in the cache
            (own_words[: rounded_up(count), None] + own_prompts).tanh_() @ weight
            for own_words, own_prompts, count in zip(words, prompts, counts.tolist(), strict=True)
        ]
        return nn.utils.rnn.pad_sequence(logits, batch_first=True).transpose(1, 2).float()
