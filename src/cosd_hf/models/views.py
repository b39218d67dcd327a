"""DAN's views (Xu et al., 2020): a subjective and an objective reading of a text, fused by a gate."""

from typing import Any

import torch
from torch import Tensor, nn

from .configuration_dan import DANConfig
from .scorers import Encoded, Score, Scorer, xavier_linear


class ViewScorer(Scorer):
    """Each view is a layer on the encoder's features and on what its own attention has read (`WithViews`)."""

    def __init__(self, config: DANConfig, size: int) -> None:
        super().__init__(config, size)
        self.views = nn.ModuleDict({name: xavier_linear(self.width(size), config.view_size) for name in config.views})
        self.gate = xavier_linear(2 * config.view_size, config.view_size) if len(config.views) == 2 else None
        self.stance = xavier_linear(config.view_size, self.classes)

    def width(self, size: int) -> int:
        return size // len(self.config.hypotheses) - self.config.encoder_config.hidden_size

    def view_inputs(self, encoded: Encoded) -> list[Tensor]:
        hidden, first_pass = self.config.encoder_config.hidden_size, encoded.features[:, 0]
        shared, *own = first_pass.split([first_pass.shape[1] - 2 * hidden, hidden, hidden], dim=1)
        # Attention is free to change a view's scale, which would otherwise be the cheapest way to fool an examiner.
        return [torch.cat([shared, nn.functional.layer_norm(each, [hidden])], dim=1) for each in own]

    def view_features(self, encoded: Encoded) -> dict[str, Tensor]:
        pairs = zip(self.views.items(), self.view_inputs(encoded), strict=False)
        return {name: torch.tanh(view(inputs)) for (name, view), inputs in pairs}

    def fuse(self, views: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """f_dual = g f_subj + (1 - g) f_obj, and g. A lone view passes whole."""
        first, *others = views.values()
        if self.gate is None:
            return first, torch.ones_like(first)
        gate = torch.sigmoid(self.gate(torch.cat([first, *others], dim=1)))
        return gate * first + (1 - gate) * others[0], gate

    def forward(self, encoded: Encoded) -> Score:
        fused, gate = self.fuse(self.view_features(encoded))
        return Score(self.stance(fused), {"fused": fused, "gate": gate})

    def evidence(self, details: dict[str, Tensor], target_id: int) -> dict[str, Any]:
        first = float(details["gate"].float().mean())
        return {"views": dict(zip(self.views, (first, 1 - first), strict=False))}
