"""DAN's min and max steps, on features that were computed once."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, dropout

from ...models.modeling_stance import StanceModel
from ..arguments import Settings
from ..objective import Objective, Phase, group, shuffled_batches
from .alignment import ALIGNMENTS
from .arguments import METHODS, DANArguments

_DRAWS = 2**24
_STEPS, _BATCH_SIZE = 180, 64


def settings_for(arguments: DANArguments, rows: int) -> Settings:
    epochs = max(round(_STEPS / math.ceil(rows / (arguments.batch_size or _BATCH_SIZE))), 5)
    return arguments.settings(epochs=epochs, batch_size=_BATCH_SIZE, learning_rate=3e-4)


class DANObjective(Objective):
    """Holds the examiners and the subjectivity and objectivity classifiers, none of which is shipped.

    A batch's row is a source row, a destination row, and a random number for the gradient penalty. The last
    epoch is kept: the best one on the source comes before the domains are aligned.
    """

    name = "views"
    uses_encoder = False

    def __init__(
        self,
        model: StanceModel,
        source: Tensor,
        labels: Tensor,
        subjective: Tensor,
        destination: Tensor,
        arguments: DANArguments,
    ) -> None:
        """`source` and `destination` are standardised features; `subjective` holds the source's silver labels."""
        super().__init__()
        self.head, self.mask_untrained, size = model.scorers["views"], model.mask_untrained, model.config.view_size
        self.source, self.labels, self.destination = source, labels, destination
        self.arguments, self.settings = arguments, settings_for(arguments, len(source))
        self.epochs = self.settings.epochs
        self.kind = ALIGNMENTS[METHODS[arguments.method][0]]
        self.alignments: Any = nn.ModuleDict({view: self.kind(size) for view in self.head.views})
        self.tasks = {"subjective": (arguments.alpha, subjective), "objective": (arguments.beta, 1 - subjective)}
        self.classifiers = nn.ModuleDict({view: nn.Linear(size, 1) for view in self.head.views if view in self.tasks})
        rarity = 1 / labels.bincount()[labels] if arguments.balance else torch.ones_like(subjective)
        self.row_weights = rarity / rarity.mean()

    def phases(self) -> list[Phase]:
        rate = self.settings.learning_rate
        least = Phase("min", [group([*self.head.parameters(), *self.classifiers.parameters()], rate, 0.1)])
        most = Phase("max", [group(self.alignments.parameters(), 3 * rate)], self.kind.examiner_steps, False, None)
        return [most, least] if most.repeats else [least]

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        rows = len(self.source)
        partners = np.resize(random.permutation(len(self.destination)), rows)
        table = np.stack([np.arange(rows), partners, random.integers(_DRAWS, size=rows)], axis=1)
        return [table[batch] for batch in shuffled_batches(rows, self.settings.batch_size, random)]

    def forward(self, rows: np.ndarray, batch: np.ndarray, phase: str) -> Tensor:
        with torch.autocast(self.source.device.type, enabled=False):
            return self._max_loss(rows) if phase == "max" else self._min_loss(rows, batch)

    def _views(self, rows: np.ndarray) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        return self.head.view_features(self.source[rows[:, 0]]), self.head.view_features(self.destination[rows[:, 1]])

    def _max_loss(self, rows: np.ndarray) -> Tensor:
        with torch.no_grad():
            source, destination = self._views(rows)
        blend = self.source.new_tensor(rows[:, 2] / _DRAWS)
        losses = [each.examiner_loss(source[view], destination[view], blend) for view, each in self.alignments.items()]
        return torch.stack(losses).sum()

    def _min_loss(self, rows: np.ndarray, batch: np.ndarray) -> Tensor:
        own, rate = rows[:, 0], self.arguments.dropout
        views = self.head.view_features(dropout(self.source[own], 0.2 if rate is None else rate))
        logits = self.mask_untrained(self.head.stance(self.head.fuse(views)[0]))
        loss = (cross_entropy(logits, self.labels[own], reduction="none") * self.row_weights[own]).mean()
        for view, classifier in self.classifiers.items():
            weight, silver = self.tasks[view]
            loss = loss + weight * binary_cross_entropy_with_logits(classifier(views[view])[:, 0], silver[own])
        if self.kind.weight:
            gamma = self.kind.weight if self.arguments.gamma is None else self.arguments.gamma
            source, destination = self._views(batch if self.kind.needs_whole_batch else rows)
            loss = loss + gamma * sum(each(source[view], destination[view]) for view, each in self.alignments.items())
        return loss
