"""Low-rank adaptation (Hu et al., 2021): the weights stay as they are, and a small change to each is learnt."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

RANK = 16


class LowRank(nn.Module):
    """A linear layer whose weight has `up @ down` added. The frozen weight is cast once, not in every step."""

    def __init__(self, base: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        self.frozen = base.weight.detach().to(dtype), None if base.bias is None else base.bias.detach().to(dtype)
        bound, device = base.in_features**-0.5, base.weight.device
        self.down = nn.Parameter(torch.empty(RANK, base.in_features).uniform_(-bound, bound).to(device))
        self.up = nn.Parameter(torch.zeros(base.out_features, RANK, device=device))

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        outputs = torch.addmm(linear(rows, *self.frozen), linear(rows, self.down), self.up.T)
        return outputs.unflatten(0, inputs.shape[:-1])


@contextmanager
def low_rank(model: nn.Module, frozen: Sequence[nn.Module], dtype: torch.dtype) -> Iterator[None]:
    """Within the block, the linear layers outside `frozen` are adapted. After it, they have the change merged in."""
    kept = {each for module in frozen for each in module.modules()}
    layers = {name: each for name, each in model.named_modules() if type(each) is nn.Linear and each not in kept}
    adapters = {name: LowRank(layer, dtype) for name, layer in layers.items()}
    for name, adapter in adapters.items():
        model.set_submodule(name, adapter)
    try:
        yield
    finally:
        for name, layer in layers.items():
            layer.weight.detach().add_((adapters[name].up @ adapters[name].down).detach())
            model.set_submodule(name, layer)
