"""DAN's min and max steps (Algorithm 1)."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from ...models.modeling_stance import StanceModel
from ..data import labels_of
from ..objective import Objective, Phase, group, shuffled_batches
from .alignment import ALIGNMENTS
from .arguments import METHODS, DANArguments
from .domains import Domain

STEPS, BATCH_SIZE, RATE = 200, 32, 5e-4
_DRAWS = 2**24
Views = dict[str, Tensor]


class DANObjective(Objective):
    """Holds the examiners and the subjectivity and objectivity classifiers, none of which is shipped.

    A batch's row is a source row, a destination row, and a random number for the gradient penalty. The last
    epoch is kept: the best one on the source comes before the domains are aligned.
    """

    name = "views"
    uses_encoder = False

    def __init__(
        self, model: StanceModel, source: Domain, silver: Views, destination: Domain, arguments: DANArguments
    ) -> None:
        """`silver` says, for each view, how likely each source row is to have such content."""
        super().__init__()
        self.model, self.head, size = model, model.scorers["token_views"], model.config.view_size
        self.source, self.silver, self.destination = source, silver, destination
        self.labels = labels_of(source.examples, source.features.device)
        self.epochs = math.ceil(STEPS / math.ceil(len(source) / BATCH_SIZE))
        self.kind = ALIGNMENTS[METHODS[arguments.method][0]]
        self.alignments: Any = nn.ModuleDict({view: self.kind(size) for view in self.head.views})
        self.classifiers = nn.ModuleDict({view: nn.Linear(size, 1) for view in self.head.views if view in silver})
        self.weights = {"subjective": arguments.alpha, "objective": arguments.beta}
        self.gamma = self.kind.weight if arguments.gamma is None else arguments.gamma
        self._examined: dict[bytes, tuple[Views, Views]] = {}  # The views stand still during the max steps.
        model.requires_grad_(False)
        for part in (self.head, model.encoder.view_attention):
            part.requires_grad_(True)

    def phases(self) -> list[Phase]:
        least = Phase("min", [group([*self.model.parameters(), *self.classifiers.parameters()], RATE, 0.1)])
        most = Phase("max", [group(self.alignments.parameters(), 10 * RATE)], self.kind.examiner_steps, False, None)
        return [most, least] if most.repeats else [least]

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        batches, rows = shuffled_batches(len(self.source), BATCH_SIZE, random), len(self.source)
        partners = np.resize(random.spawn(1)[0].permutation(len(self.destination)), rows)
        table = np.stack([np.arange(rows), partners, random.integers(_DRAWS, size=rows)], axis=1)
        return [table[batch] for batch in batches]

    def forward(self, rows: np.ndarray, batch: np.ndarray, phase: str) -> Tensor:
        with torch.autocast(self.labels.device.type, enabled=False):
            return self._max_loss(rows) if phase == "max" else self._min_loss(rows, batch)

    def _views(self, domain: Domain, rows: np.ndarray) -> Views:
        return self.head.view_features(domain.encoded(self.model, rows))

    def _max_loss(self, rows: np.ndarray) -> Tensor:
        if (key := rows.tobytes()) not in self._examined:
            with torch.no_grad():
                self._examined[key] = self._views(self.source, rows[:, 0]), self._views(self.destination, rows[:, 1])
        source, destination = self._examined[key]
        blend = self.source.features.new_tensor(rows[:, 2] / _DRAWS)
        losses = [each.examiner_loss(source[view], destination[view], blend) for view, each in self.alignments.items()]
        return torch.stack(losses).sum()

    def _min_loss(self, rows: np.ndarray, batch: np.ndarray) -> Tensor:
        self._examined.clear()
        own = rows[:, 0]
        views = self._views(self.source, own)
        loss = cross_entropy(self.model.mask_untrained(self.head.stance(self.head.fuse(views)[0])), self.labels[own])
        for view, classifier in self.classifiers.items():
            silver = self.silver[view][own]
            loss = loss + self.weights[view] * binary_cross_entropy_with_logits(classifier(views[view])[:, 0], silver)
        if self.kind.weight:
            if self.kind.needs_whole_batch and len(rows) < len(batch):
                rows, views = batch, self._views(self.source, batch[:, 0])
            destination = self._views(self.destination, rows[:, 1])
            confusion = sum(each(views[view], destination[view]) for view, each in self.alignments.items())
            loss = loss + self.gamma * confusion
        return loss
