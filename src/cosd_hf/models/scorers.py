"""A scorer turns the encoder's features into one score for each class. A model weighs its scorers and adds them up."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from .configuration_stance import StanceConfig
from .encoders import nli_label
from .errors import StanceError
from .labels import STANCES


class Encoded(NamedTuple):
    features: Tensor  # [batch, passes, size]
    target_ids: Tensor  # -1 for a target without weights of its own
    topic_shares: Tensor | None = None


class Score(NamedTuple):
    values: Tensor  # [batch, classes]
    details: dict[str, Tensor] = {}  # What `evidence` needs, with one entry a row.


class Scorer(nn.Module):
    """`size` is that of a row's features, over all its passes."""

    first_weight: ClassVar[float] = 1.0  # In a model's sum, until training has weighed it.
    reads_words: ClassVar[bool] = False  # It needs the text itself, not only the encoder's features.

    def __init__(self, config: StanceConfig, size: int) -> None:
        super().__init__()
        self.config, self.classes = config, len(config.classes)

    def inputs(self, texts: Sequence[str], target_ids: Sequence[int]) -> dict[str, Tensor]:
        """What it adds to a model's arguments."""
        return {}

    def forward(self, encoded: Encoded) -> Score:
        raise NotImplementedError

    def evidence(self, details: dict[str, Tensor], target_id: int) -> dict[str, Any]:
        """One row's `details` as the plain entries of an explanation."""
        return {}

    def asset_files(self) -> dict[str, bytes]:
        """What it keeps beside the weights."""
        return {}

    def load_assets(self, files: dict[str, bytes]) -> None:
        """Takes what `asset_files` gave."""


def xavier_linear(inputs: int, outputs: int) -> nn.Linear:
    linear = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(linear.weight)
    nn.init.zeros_(linear.bias)
    return linear


class SemanticScorer(Scorer):
    """The inner product with the label nodes Z (Eq. 15). PEFT trains and saves a head that is named `classifier`."""

    def __init__(self, config: StanceConfig, size: int) -> None:
        super().__init__(config, size)
        self.classifier = xavier_linear(size, self.classes)

    def forward(self, encoded: Encoded) -> Score:
        return Score(self.classifier(encoded.features.flatten(1)))


class EntailmentScorer(Scorer):
    """Asks an NLI head. The likelier of two hypotheses wins, unless both fall below `none_threshold`."""

    first_weight = 0.25  # Tempers the head's certainty; fitted on SemEval's and UKP's training rows.

    def __init__(self, config: StanceConfig, size: int) -> None:
        super().__init__(config, size)
        if len(config.hypotheses) != 2:
            raise StanceError(f"hypotheses: zero-shot takes two (for, then against), not {list(config.hypotheses)}.")
        if tuple(config.classes) != STANCES:
            raise StanceError(f"Zero-shot answers {', '.join(STANCES)} only. Train a model for other classes.")
        encoder = config.encoder_config
        mean_size = 0 if config.pooling == "nli" else encoder.hidden_size
        self.head = nn.Linear(size // 2 - mean_size, encoder.num_labels)

    def odds(self, features: Tensor) -> Tensor:
        """The log-odds that the text entails each hypothesis, [batch, passes]."""
        logits = self.head(features[..., : self.head.in_features]).float()
        entailment = nli_label(self.config.encoder_config, "entail")
        others = [index for index in range(logits.shape[-1]) if index != entailment]
        return logits[..., entailment] - logits[..., others].logsumexp(-1)

    @property
    def threshold(self) -> float:
        return math.log(self.config.none_threshold / (1 - self.config.none_threshold))

    def forward(self, encoded: Encoded) -> Score:
        return Score(nn.functional.pad(self.odds(encoded.features) - self.threshold, (0, 1)))

    @torch.no_grad()
    def take_head(self, head: nn.Linear) -> None:
        self.head.weight.copy_(head.weight)
        self.head.bias.copy_(0 if head.bias is None else head.bias)
