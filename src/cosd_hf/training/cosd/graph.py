"""The heterogeneous topic graph (Eq. 2-6, 11) and the losses on it (Eq. 14).

Texts link only to their target's topics and labels, so the graph is one [texts, topics + labels] block a target.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, dropout, logsigmoid, one_hot


@dataclass
class Graph:
    """Nodes are the texts, sorted by target, and then each target's topics and labels."""

    blocks: list[Tensor]  # D^-1/2 M D^-1/2

    @classmethod
    def build(cls, shares: Tensor, labels: Tensor, sizes: list[int], hidden: Tensor, drop: float = 0.0) -> "Graph":
        """`labels` are one-hot; `sizes` counts each target's texts. A `hidden` text gets no edge to its label."""
        edges = torch.cat([shares, labels * ~hidden[:, None]], dim=1)
        blocks = []
        for block in edges.split(sizes):
            block = block * _inverse_root(block.sum(1, keepdim=True)) * _inverse_root(block.sum(0))
            # A dropped node loses all its edges; then single edges are dropped.
            nodes = dropout(torch.ones_like(block[:, :1]), drop) * dropout(torch.ones_like(block[0]), drop)
            blocks.append(dropout(block * nodes, drop))
        return cls(blocks)

    def __call__(self, nodes: Tensor) -> Tensor:
        """L times the nodes."""
        *texts, hubs = nodes.split([len(block) for block in self.blocks] + [sum(b.shape[1] for b in self.blocks)])
        to_texts = [block @ own for block, own in zip(self.blocks, hubs.chunk(len(self.blocks)), strict=True)]
        return torch.cat(to_texts + [block.T @ own for block, own in zip(self.blocks, texts, strict=True)])


def _inverse_root(degrees: Tensor) -> Tensor:
    return torch.where(degrees > 0, degrees.rsqrt(), 0)


def contrastive_loss(similarities: Tensor, labels: Tensor, trained: Tensor) -> Tensor:
    """-ln sigmoid(v.z_own - v.z_other), averaged over the other `trained` classes. Similarities: [texts, classes]."""
    others = trained & ~one_hot(labels, len(trained)).bool()
    return -logsigmoid(similarities.gather(1, labels[:, None]) - similarities)[others].mean()


def cosine_loss(semantic: Tensor, text_nodes: Tensor) -> Tensor:
    return (1 - cosine_similarity(semantic, text_nodes)).mean()
