"""CoSD (Cheng et al., 2024): a stance is the sum of a semantic score, a topic score and a vote of neighbours."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import initialization

from .configuration_cosd import CoSDConfig
from .errors import CheckpointError
from .inputs import Inputs
from .labels import STANCES, target_key
from .modeling_stance import ZERO_SHOT_WEIGHT, StanceModel
from .neighbours import Neighbours
from .propagation import Propagation
from .topics import Topics


class CoSDForStanceDetection(StanceModel):
    """
    Attributes:
        label_nodes: Z, one row a stance. The semantic score is the inner product with them (Eq. 15).
        topic_nodes: U, [targets, 3H, size].
        score_weights: [2, 3]: the weights of the three scores for a target without topics, then with them.
    """

    config_class = CoSDConfig
    score_weights: Tensor
    topics: Topics | None = None

    def __init__(self, config: CoSDConfig, encoder: Any = None) -> None:
        super().__init__(config, encoder)
        if config.recipe != "zero-shot":
            self.label_nodes = nn.Linear(self.feature_size, 3, bias=config.recipe != "paper")
        if config.topic_targets:
            shape = len(config.topic_targets), 3 * config.num_topics, self.feature_size
            self.topic_nodes = nn.Parameter(torch.empty(shape))
            self.propagation = Propagation(self.feature_size, config.hop_size, config.num_hops)
        self.neighbours = None
        if config.num_groups:
            self.neighbours = Neighbours(config.num_groups, self.feature_size, config.num_rows, config.num_voters)
        self.register_buffer("score_weights", torch.empty(2, 3))
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear) and module is not self.nli_head:
            initialization.xavier_uniform_(module.weight)
            if module.bias is not None:
                initialization.zeros_(module.bias)
        elif module is self:
            # The paper adds its two scores (Eq. 19). The default recipe trusts the others once it has weighed them.
            alone = ZERO_SHOT_WEIGHT if self.config.recipe == "zero-shot" else 1.0
            weights = [[alone, 0.0, 0.0], [1.0, float(self.config.recipe == "paper"), 0.0]]
            initialization.copy_(self.score_weights, torch.tensor(weights))
            if self.config.topic_targets:
                bound = (6 / sum(self.topic_nodes.shape[1:])) ** 0.5  # Xavier, for each target's table
                initialization.uniform_(self.topic_nodes, -bound, bound)

    @property
    def fitted_targets(self) -> Sequence[str]:
        return self.config.targets if self.config.recipe == "student" else self.config.topic_targets

    @property
    def part_names(self) -> tuple[str, ...]:
        return ("semantic", "topic", "neighbours")

    def is_unseen(self, target: str) -> bool:
        return self.config.recipe != "zero-shot" and super().is_unseen(target)

    def prepare(self, texts: Sequence[str], targets: Sequence[str]) -> Inputs:
        inputs = super().prepare(texts, targets)
        if self.topics is not None:
            ids = inputs.extras["target_ids"].tolist()
            inputs.extras["topic_shares"] = self.topics.shares(texts, ids, jointly=self.config.recipe != "paper")
        return inputs

    def semantic_score(self, features: Tensor) -> Tensor:
        if self.config.recipe == "zero-shot":
            return self.zero_shot_score(features)
        return self.label_nodes(features.flatten(1)).float()

    def topic_score(self, shares: Tensor, target_ids: Tensor) -> Tensor:
        return self.propagation.topic_score(shares.to(self.dtype), self.topic_nodes[target_ids.clamp(min=0)]).float()

    def raw_scores(self, features: Tensor, target_ids: Tensor, **extras: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The three scores before weighing, [batch, 3 scores, 3 stances], each centred over the trained stances."""
        semantic = self.semantic_score(features)
        topic, vote, details = torch.zeros_like(semantic), torch.zeros_like(semantic), {}
        if "topic_shares" in extras:
            details["topic_shares"] = extras["topic_shares"]
            topic = self.topic_score(extras["topic_shares"], target_ids)
        if self.neighbours is not None:
            vote, details["groups"], details["votes"] = self.neighbours(features.flatten(1), target_ids)
        return self.centred(torch.stack([semantic, topic, vote], dim=1)), details

    def score_parts(self, features: Tensor, target_ids: Tensor, **extras: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        scores, details = self.raw_scores(features, target_ids, **extras)
        return scores * self.score_weights[(target_ids >= 0).long()].float()[..., None], details

    def evidence(self, details: dict[str, Tensor], target: str) -> dict[str, Any]:
        target_id = self.target_ids.get(target_key(target))
        if target_id is None or self.topics is None:
            return {"topics": [], "neighbours": []}
        shares = details["topic_shares"]
        topics = [
            {
                "stance": STANCES[topic // self.config.num_topics],
                "share": float(shares[topic]),
                "words": self.topics.top_words(target_id, topic),
            }
            for topic in shares.argsort(descending=True, stable=True)[:3].tolist()
            if shares[topic] > 1.01 / len(shares)  # A text with no known word has the flat prior.
        ]
        neighbours = []
        if self.neighbours is not None:
            for group, vote in zip(details["groups"].tolist(), details["votes"].tolist(), strict=True):
                rows = (self.neighbours.group_of_row == group).nonzero()[:, 0] + 1
                if vote > 0:
                    label = STANCES[int(self.neighbours.labels[group])]
                    neighbours.append({"label": label, "vote": vote, "rows": rows.tolist()})
        return {"topics": topics, "neighbours": neighbours}

    def set_neighbours(self, neighbours: Neighbours) -> None:
        self.config.num_groups, self.config.num_rows = len(neighbours.vectors), len(neighbours.group_of_row)
        self.neighbours = neighbours.to(self.device)

    def asset_files(self) -> dict[str, bytes]:
        return self.topics.to_files() if self.topics is not None else {}

    def load_assets(self, files: dict[str, bytes]) -> None:
        self.topics = Topics.from_files(files) if files else None
        if len(self.topics.vocabularies if self.topics else ()) != len(self.config.topic_targets):
            raise CheckpointError(f"{self.name_or_path}: config.json lists targets whose LDA topics were not saved.")
