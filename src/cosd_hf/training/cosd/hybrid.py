"""The default recipe after its encoder: the graph, the neighbours and the weights, all from computed features."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...data.examples import Example
from ...models.labels import target_key
from ..calibration import fit_scale, fit_weights
from ..coded import labels_of
from ..trainer import Trainer
from .grouping import group_neighbours
from .objectives import TopicGraph


def train_graph(model: Any, examples: Sequence[Example], features: Tensor, shares: Tensor, trainer: Trainer) -> None:
    """Every example's target has topics, and `shares` leave the example itself out."""
    target_ids = [model.target_ids[target_key(each.target)] for each in examples]
    labels = labels_of(examples, trainer.device)
    graph = TopicGraph(model, features.flatten(1), shares, torch.tensor(target_ids), labels, trainer.arguments.dropout)
    trainer.fit(graph)
    model.set_neighbours(group_neighbours(graph.text_nodes.detach(), examples, target_ids, model.config.num_voters))


def weigh_scores(model: Any, features: Tensor, extras: dict[str, Tensor], labels: Tensor) -> None:
    """On rows that neither the encoder nor the graph trained on."""
    extras = {name: values.to(features.device) for name, values in extras.items()}
    with torch.no_grad():
        scores = model.raw_scores(features, **extras)[0]
    seen = extras["target_ids"] >= 0
    model.score_weights[0, 0], model.score_weights[1] = fit_parts(scores, labels, seen, model.config.stances)


def fit_parts(scores: Tensor, labels: Tensor, seen: Tensor, stances: Sequence[str]) -> tuple[float, Tensor]:
    """The first part's weight when it stands alone, and all weights on the `seen` rows, pulled towards that."""
    alone = fit_scale(scores[:, 0], labels, stances)
    return alone, fit_weights(scores[seen], labels[seen], stances, [alone] + [0.0] * (scores.shape[1] - 1))
