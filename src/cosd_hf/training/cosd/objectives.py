"""Contrastive graph training, and its use on a fine-tuned encoder's features."""

import numpy as np
import torch
from torch import Tensor, nn

from ...models.modeling_stance import StanceModel
from ..objective import Objective, Phase, group
from .graph import Graph, contrastive_loss, cosine_loss


class GraphObjective(Objective):
    """Holds the text nodes V, which inference never reads, and the edges."""

    def __init__(
        self,
        model: StanceModel,
        text_nodes: Tensor,
        shares: Tensor,
        target_ids: Tensor,
        labels: Tensor,
        drop: float | None,
    ) -> None:
        super().__init__()
        self.model, self.labels = model, labels
        self.text_nodes = nn.Parameter(text_nodes.clone())
        self.target_ids = target_ids.to(labels.device)
        self.shares = shares.to(labels.device) * (self.target_ids >= 0)[:, None]
        self.drop = 0.1 if drop is None else drop
        self.trained = torch.tensor([name not in model.config.untrained for name in model.config.classes])

    def graph_loss(self, rows: np.ndarray, members: np.ndarray, hidden: np.ndarray) -> Tensor:
        """The contrastive loss of `rows` in the graph of the texts `members`, without the label edges of `hidden`."""
        label_nodes, trained = self.model.scorers["semantic"].classifier.weight, self.trained.to(self.labels.device)
        if "topic" not in self.model.scorers:
            return contrastive_loss(self.text_nodes[rows] @ label_nodes.T, self.labels[rows], trained)
        topic, edges = self.model.scorers["topic"], nn.functional.one_hot(self.labels, len(label_nodes))
        members = members[self.target_ids[members].argsort(stable=True).cpu().numpy()]
        targets, sizes = self.target_ids[members].unique_consecutive(return_counts=True)
        is_hidden, asked = (torch.from_numpy(np.isin(members, each)).to(sizes.device) for each in (hidden, rows))
        graph = Graph.build(self.shares[members], edges[members], sizes.tolist(), is_hidden, self.drop)
        # Targets without topics share one block, whose topic nodes have no edges.
        hubs = torch.cat([topic.nodes[targets], label_nodes.expand(len(targets), -1, -1)], dim=1)
        nodes = topic.propagation(torch.cat([self.text_nodes[members], hubs.flatten(0, 1)]), graph)
        texts, hub_nodes = nodes.split([len(members), len(nodes) - len(members)])
        own_labels = hub_nodes.unflatten(0, hubs.shape[:2])[:, -len(label_nodes) :]
        block = torch.repeat_interleave(sizes)[asked]
        similarities = (own_labels.index_select(0, block) * texts[asked][:, None]).sum(2)
        return contrastive_loss(similarities, self.labels[members][asked], trained)


class TopicGraph(GraphObjective):
    """The default recipe's second stage: it trains the topic nodes, the hops and the text nodes.

    An epoch has a fixed number of steps over the whole graph, so its cost grows linearly with the rows.
    """

    name = "graph"
    epochs = 8
    uses_encoder = False
    _STEPS = 5

    def __init__(
        self,
        model: StanceModel,
        features: Tensor,
        shares: Tensor,
        target_ids: Tensor,
        labels: Tensor,
        drop: float | None,
    ) -> None:
        super().__init__(model, features, shares, target_ids, labels, drop)
        self.features = features
        model.requires_grad_(False)
        model.scorers["topic"].requires_grad_(True)

    def phases(self) -> list[Phase]:
        graph = self.model.scorers["topic"].parameters()
        return [Phase("graph", [group(graph, 5e-3), group([self.text_nodes], 1e-3)], clip=None)]

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        return np.array_split(random.permutation(len(self.labels)), self._STEPS)

    def forward(self, rows: np.ndarray, batch: np.ndarray, phase: str) -> Tensor:
        loss = self.graph_loss(rows, np.arange(len(self.labels)), hidden=batch)
        return loss + cosine_loss(self.features[rows], self.text_nodes[rows]) + self._topic_loss(rows)

    def _topic_loss(self, rows: np.ndarray) -> Tensor:
        """Cross-entropy of the score that inference uses, which the paper's losses never touch."""
        rows = rows[self.target_ids[rows].argsort(stable=True).cpu().numpy()]
        targets, sizes = self.target_ids[rows].unique_consecutive(return_counts=True)
        topic = self.model.scorers["topic"]
        blocks = zip(self.shares[rows].split(sizes.tolist()), topic.nodes[targets], strict=True)
        scores = torch.cat([topic.propagation.topic_score(shares, nodes, topic.classes) for shares, nodes in blocks])
        return nn.functional.cross_entropy(self.model.mask_untrained(scores), self.labels[rows])
