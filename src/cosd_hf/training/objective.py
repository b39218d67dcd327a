"""What the training loop asks of a model."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor, nn


@dataclass
class Phase:
    """One optimiser, and how many steps it takes on each batch."""

    name: str
    groups: list[dict[str, Any]]
    repeats: int = 1
    decay: bool = True  # Warm up over a tenth of the steps, then fall linearly to zero.
    clip: float | None = 1.0


class Objective(nn.Module):
    """A model together with the state that only training needs."""

    name: str
    epochs: int
    uses_encoder = True  # Otherwise steps are small, and half precision would gain nothing.

    def phases(self) -> list[Phase]:
        raise NotImplementedError

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        """One epoch's batches of row numbers; every epoch has as many."""
        raise NotImplementedError

    def forward(self, rows: np.ndarray, batch: np.ndarray, phase: str) -> Tensor:
        """The mean loss of `rows`, which are this pass's part of `batch`."""
        raise NotImplementedError

    def tokens(self, rows: np.ndarray) -> int:
        """How many tokens these rows put through the encoder at once."""
        return 0

    def validate(self) -> float | None:
        """Higher is better. With `None`, the last epoch's weights are kept."""
        return None


def group(parameters: Iterable[nn.Parameter], rate: float, weight_decay: float = 0.0) -> dict[str, Any]:
    return {"params": [each for each in parameters if each.requires_grad], "lr": rate, "weight_decay": weight_decay}


def shuffled_batches(rows: int, size: int, random: np.random.Generator) -> list[np.ndarray]:
    return np.array_split(random.permutation(rows), -(-rows // size))


def batches_of_like_length(lengths: np.ndarray, size: int, random: np.random.Generator) -> list[np.ndarray]:
    """Shuffled batches with little padding: rows are sorted by length within pools of 32 batches."""
    order = random.permutation(len(lengths))
    pools = np.split(order, range(32 * size, len(order), 32 * size))
    order = np.concatenate([pool[np.argsort(lengths[pool], kind="stable")] for pool in pools])
    batches = np.array_split(order, -(-len(order) // size))
    return [batches[index] for index in random.permutation(len(batches))]


def set_dropout(module: nn.Module, rate: float | None) -> None:
    for each in module.modules():
        if rate is not None and isinstance(each, nn.Dropout):
            each.p = rate
