"""The default recipe after its encoder: the graph, the neighbours and the weights, all from computed features."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...data.examples import Example
from ...models.modeling_stance import StanceModel
from ...models.scorers import Encoded
from ..calibration import fit_scale, fit_weights
from ..data import labels_of
from ..trainer import Trainer
from .grouping import add_neighbours
from .objectives import TopicGraph


def train_graph(
    model: StanceModel, examples: Sequence[Example], features: Tensor, shares: Tensor, trainer: Trainer
) -> None:
    """Every example's target has topics, and `shares` leave the example itself out."""
    target_ids = [model.known.id_of(each.target) for each in examples]
    labels = labels_of(examples, trainer.device)
    graph = TopicGraph(model, features.flatten(1), shares, torch.tensor(target_ids), labels, trainer.arguments.dropout)
    trainer.fit(graph)
    add_neighbours(model, graph.text_nodes.detach(), examples, target_ids)


def weigh_scores(model: StanceModel, held: Encoded, labels: Tensor) -> None:
    """On rows that neither the encoder nor the graph trained on."""
    with torch.no_grad():
        scores = model.raw_scores(held)[0]
    fitted = fit_parts(scores, labels, held.target_ids >= 0, model.config.trained_ids)
    model.score_weights[0, 0], model.score_weights[1] = fitted


def fit_parts(scores: Tensor, labels: Tensor, seen: Tensor, trained_ids: Sequence[int]) -> tuple[float, Tensor]:
    """The first part's weight when it stands alone, and all weights on the `seen` rows, pulled towards that."""
    alone = fit_scale(scores[:, 0], labels, trained_ids)
    return alone, fit_weights(scores[seen], labels[seen], trained_ids, [alone] + [0.0] * (scores.shape[1] - 1))
