"""The tags' embeddings learn alone, where the whole table would be most of the gradient."""

from collections.abc import Sequence

import torch
from torch import nn

from cnl_ray.models.library_types import Transformer

_NAME = "tag_rows"


class TagRows(nn.Module):
    """A change to those rows, added wherever a table is used, and to the tables themselves once they are saved."""

    ids: torch.Tensor

    def __init__(self, model: Transformer, ids: Sequence[int]) -> None:
        super().__init__()
        table, head = model.get_input_embeddings().weight, model.get_output_embeddings()
        self.change = nn.Parameter(table.new_zeros(len(ids), table.shape[1]))
        self.register_buffer("ids", torch.tensor(ids), persistent=False)
        users = {
            name: own for name, own in model.named_modules() if own is head or getattr(own, "weight", None) is table
        }
        self._tables = [f"{name}.weight" for name in users]
        for module in users.values():
            module.requires_grad_(False).register_forward_hook(self._hook)
        model.add_module(_NAME, self)

    def _hook(self, module: nn.Module, inputs: tuple[torch.Tensor], output: torch.Tensor) -> torch.Tensor:
        return self(module, inputs[0], output)  # as a module, so that ZeRO-3 gathers its weights

    def forward(self, module: nn.Module, given: torch.Tensor, output: torch.Tensor) -> torch.Tensor:
        if not isinstance(module, nn.Embedding):
            return output.index_add(-1, self.ids, (given @ self.change.T).to(output.dtype))
        is_tag = (given[..., None] == self.ids).to(self.change.dtype)
        return output + is_tag @ self.change * getattr(module, "embed_scale", 1.0)

    def merged(self, state: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        plain = dict(state)
        change, ids = plain.pop(f"{_NAME}.change"), self.ids.cpu()
        tables = {plain[key].data_ptr(): plain[key] for key in self._tables}  # so that tied ones stay tied
        changed = {place: table.index_add(0, ids.to(table.device), change) for place, table in tables.items()}
        return plain | {key: changed[own.data_ptr()] for key, own in plain.items() if own.data_ptr() in changed}
