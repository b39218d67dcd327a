"""The paper's joint training of encoder and graph (Eq. 14), and the repairs that make it learn."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ...models.inputs import TokenizedRows
from ...models.modeling_stance import StanceModel
from ...models.scorers import Encoded
from ..arguments import Settings
from ..objective import Phase, batches_of_like_length, group, set_dropout
from .graph import cosine_loss
from .objectives import GraphObjective


class Repairs(NamedTuple):
    """With all of them off and a `graph_rate` of 1e-5, the method is as printed. docs/method.md gives the reasons."""

    scored_loss: bool = True
    normalised_hops: bool = True
    held_out_shares: bool = True
    graph_rate: float = 1e-3
    schedule: bool = True
    hidden_edges: bool = True


class PaperObjective(GraphObjective):
    name = "paper"
    _CONTEXT = 4096  # Texts in a step's graph besides the batch; a larger corpus is sampled, so steps stay bounded.

    def __init__(
        self,
        model: StanceModel,
        inputs: TokenizedRows,
        text_nodes: Tensor,
        labels: Tensor,
        settings: Settings,
        drop: float | None,
        validate: Callable[[], float],
        repairs: Repairs,
    ) -> None:
        shares = inputs.extras.get("topic_shares", torch.zeros(len(inputs), 0))
        super().__init__(model, text_nodes, shares, inputs.extras["target_ids"], labels, drop)
        self.inputs, self.settings, self.epochs, self._validate = inputs, settings, settings.epochs, validate
        self.repairs = repairs
        model.scorers["semantic"].classifier.bias.requires_grad_(False)  # Eq. 15 has none.
        set_dropout(model.encoder, drop)

    def phases(self) -> list[Phase]:
        graph = [each for name, each in self.named_parameters() if not name.startswith("model.encoder.")]
        groups = [
            group(self.model.encoder.parameters(), self.settings.learning_rate),
            group(graph, self.repairs.graph_rate),
        ]
        return [Phase("model", groups) if self.repairs.schedule else Phase("model", groups, decay=False, clip=None)]

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        return batches_of_like_length(self.inputs.lengths.max(1), self.settings.batch_size, random)

    def tokens(self, rows: np.ndarray) -> int:
        return len(rows) * int(self.inputs.lengths[rows].max(0).sum())

    def forward(self, rows: np.ndarray, batch: np.ndarray, phase: str) -> Tensor:
        features = self.model.encode(self.inputs.batch(rows, self.model.device)).float()
        context = np.random.default_rng(batch).choice(len(self.labels), min(len(self.labels), self._CONTEXT), False)
        with torch.autocast(features.device.type, enabled=False):
            loss = self.graph_loss(
                rows, np.union1d(batch, context), hidden=batch if self.repairs.hidden_edges else batch[:0]
            )
            loss = loss + cosine_loss(features.flatten(1), self.text_nodes[rows])
            if self.repairs.scored_loss:
                logits = self.model.score(Encoded(features, self.target_ids[rows], self.shares[rows])).logits
                loss = loss + cross_entropy(logits, self.labels[rows])
        return loss

    def validate(self) -> float:
        return self._validate()
