"""Fine-tuning the encoder on the semantic score, from labels or from a teacher's probabilities."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from ..models.configuration_stance import ZERO_SHOT_HYPOTHESES
from ..models.encoders import nli_label
from ..models.inputs import Inputs
from .arguments import RunArguments
from .objective import Objective, Phase, batches_of_like_length, group, set_dropout

HYPOTHESES = ("I support {target}.", "I oppose {target}.")


class FineTuning(Objective):
    name = "encoder"

    def __init__(
        self,
        model: Any,
        inputs: Inputs,
        labels: Tensor,
        arguments: RunArguments,
        validate: Callable[[], float | None],
        frozen_share: float,
    ) -> None:
        """`arguments` has its epochs, batch size and rate filled in. `labels` are ids or probabilities."""
        super().__init__()
        self.model, self.inputs, self.labels, self.arguments = model, inputs, labels, arguments
        self.epochs, self._validate = arguments.epochs or 1, validate
        self.frozen = _lower_part(model.encoder, frozen_share)
        model.requires_grad_(False)
        for module in (model.encoder, model.label_nodes):
            module.requires_grad_(True)
        for module in self.frozen:
            module.requires_grad_(False)
        set_dropout(model.encoder, arguments.dropout or 0.0)  # On a CPU, drawing its masks takes a third of a step.

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.frozen:
            module.eval()
        return self

    def phases(self) -> list[Phase]:
        rate = self.arguments.learning_rate or 0.0
        encoder = group(self.model.encoder.parameters(), rate, weight_decay=0.01)
        return [Phase("model", [encoder, group(self.model.label_nodes.parameters(), 10 * rate)])]

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        return batches_of_like_length(self.inputs.lengths.max(1), self.arguments.batch_size or 1, random)

    def tokens(self, rows: np.ndarray) -> int:
        return self.inputs.lengths[rows].size * int(self.inputs.lengths[rows].max())

    def forward(self, rows: np.ndarray, batch: np.ndarray, phase: str) -> Tensor:
        features = self.model.encode(**self.inputs.batch(rows, self.model.device))
        return nn.functional.cross_entropy(self.model.restrict(self.model.semantic_score(features)), self.labels[rows])

    def validate(self) -> float | None:
        return self._validate()


@contextmanager
def averaged_with_start(model: nn.Module) -> Iterator[None]:
    """Weights that are trained within the block end halfway between their old and new values."""
    starts = [(weight, weight.detach().to("cpu", copy=True)) for weight in model.parameters() if weight.requires_grad]
    yield
    for weight, start in starts:
        weight.data.lerp_(start.to(weight.device), 0.5)


def hypotheses_for_training(arguments: RunArguments, pooling: str, both: bool = False) -> list[str]:
    """Short, and one unless `both` are asked for, because each of their tokens is paid for in every prediction."""
    if arguments.hypotheses or pooling != "nli":
        return list(arguments.hypotheses or ["{target}"])
    return list(HYPOTHESES if both else HYPOTHESES[:1])


def epochs_for(rows: int, batch_size: int, steps: int = 200) -> int:
    """2, or up to 5 for a small set, which needs about `steps` steps to move the encoder."""
    return min(max(2, round(steps / math.ceil(rows / batch_size))), 5)


def _lower_part(encoder: Any, share: float) -> list[nn.Module]:
    """The embeddings and the first `share` of the layers."""
    if not share:
        return []
    depth = encoder.config.num_hidden_layers
    stacks = [each for each in encoder.modules() if isinstance(each, nn.ModuleList) and len(each) == depth]
    embeddings = [each for name, each in encoder.named_modules() if name.endswith("embeddings")]
    # DeBERTa normalises its relative positions for all layers; training that would send gradients through all.
    embeddings += [each for name, each in encoder.named_modules() if name.endswith("encoder.LayerNorm")]
    return [encoder.get_input_embeddings(), *embeddings, *(stacks[0][: int(depth * share)] if stacks else [])]


@torch.no_grad()
def start_label_nodes_from_nli(model: Any) -> None:
    """Favor starts as entailment of the first hypothesis; against as that of the second, or as contradiction."""
    config, head, passes = model.config.encoder_config, model.nli_head, len(model.config.hypotheses)
    rows = torch.cat([head.weight, head.bias[:, None] if head.bias is not None else 0 * head.weight[:, :1]], dim=1)
    entail = nli_label(config, "entail")
    other = next(index for index in range(len(rows)) if index != entail)
    contradict, neutral = (other if (i := nli_label(config, name)) is None else i for name in ("contra", "neutral"))
    nodes = rows.new_zeros(3, passes, rows.shape[1])
    nodes[0, 0] = rows[entail] - rows[neutral]
    if passes > 1:
        nodes[1, 1] = nodes[0, 0]
    else:
        nodes[1, 0] = rows[contradict] - rows[neutral]
    if tuple(model.config.hypotheses) == ZERO_SHOT_HYPOTHESES:  # The threshold for `none` suits this wording only.
        nodes[:2, 0, -1] -= torch.tensor(model.config.none_threshold).logit()
    nodes /= 2  # An NLI head is far surer of itself than it should be of a stance.
    model.label_nodes.weight.zero_().view(3, passes, -1)[..., : head.in_features] = nodes[..., :-1]
    model.label_nodes.bias.copy_(nodes[..., -1].sum(1))
