"""The scorers of DAN checkpoints whose views read pooled features. They are loaded, and no longer trained.

In each table, row 0 serves the targets that have no row of their own.
"""

import torch
from torch import Tensor

from .configuration_dan import DANConfig
from .scorers import Encoded, Score, Scorer, xavier_linear
from .views import ViewScorer


class CentredScorer(Scorer):
    """Reads features that are standardised, each target's about its own centre."""

    centres: Tensor
    scale: Tensor

    def __init__(self, config: DANConfig, size: int) -> None:
        super().__init__(config, size)
        self.register_buffer("centres", torch.zeros(len(config.fitted_targets or ()) + 1, size))
        self.register_buffer("scale", torch.ones(size))

    def standardise(self, encoded: Encoded) -> Tensor:
        return (encoded.features.flatten(1) - self.centres[encoded.target_ids + 1]) / self.scale


class PooledViewScorer(ViewScorer, CentredScorer):
    def width(self, size: int) -> int:
        return size

    def view_inputs(self, encoded: Encoded) -> list[Tensor]:
        return [self.standardise(encoded)] * 2


class BalanceScorer(Scorer):
    """Nudges a destination's class shares towards balance."""

    offsets: Tensor

    def __init__(self, config: DANConfig, size: int) -> None:
        super().__init__(config, size)
        self.register_buffer("offsets", torch.zeros(len(config.fitted_targets or ()) + 1, self.classes))

    def forward(self, encoded: Encoded) -> Score:
        return Score(self.offsets[encoded.target_ids + 1])


class SelfTrainingScorer(CentredScorer):
    """A linear score, fitted on the destination's posts."""

    def __init__(self, config: DANConfig, size: int) -> None:
        super().__init__(config, size)
        self.linear = xavier_linear(size, self.classes)

    def forward(self, encoded: Encoded) -> Score:
        return Score(self.linear(self.standardise(encoded)))
