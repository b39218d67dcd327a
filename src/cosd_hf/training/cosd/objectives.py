"""Contrastive graph training: alone on a fine-tuned encoder's features, or with the encoder as in the paper."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from ...models.inputs import TokenizedRows
from ...models.modeling_stance import StanceModel
from ..arguments import Settings
from ..objective import Objective, Phase, group, set_dropout, shuffled_batches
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


class PaperObjective(GraphObjective):
    """Eq. 14 as printed, with the paper's settings."""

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
    ) -> None:
        shares = inputs.extras.get("topic_shares", torch.zeros(len(inputs), 0))
        super().__init__(model, text_nodes, shares, inputs.extras["target_ids"], labels, drop)
        self.inputs, self.settings, self.epochs, self._validate = inputs, settings, settings.epochs, validate
        model.scorers["semantic"].classifier.bias.requires_grad_(False)  # Eq. 15 has none.
        set_dropout(model.encoder, drop)

    def phases(self) -> list[Phase]:
        graph = [each for name, each in self.named_parameters() if not name.startswith("model.encoder.")]
        groups = [group(self.model.encoder.parameters(), self.settings.learning_rate), group(graph, 1e-5)]
        return [Phase("model", groups, decay=False, clip=None)]

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        return shuffled_batches(len(self.labels), self.settings.batch_size, random)

    def tokens(self, rows: np.ndarray) -> int:
        return len(rows) * int(self.inputs.lengths[rows].max(0).sum())

    def forward(self, rows: np.ndarray, batch: np.ndarray, phase: str) -> Tensor:
        semantic = self.model.encode(self.inputs.batch(rows, self.model.device)).flatten(1).float()
        context = np.random.default_rng(batch).choice(len(self.labels), min(len(self.labels), self._CONTEXT), False)
        with torch.autocast(semantic.device.type, enabled=False):
            loss = self.graph_loss(rows, np.union1d(batch, context), hidden=batch[:0])
            return loss + cosine_loss(semantic, self.text_nodes[rows])

    def validate(self) -> float:
        return self._validate()
