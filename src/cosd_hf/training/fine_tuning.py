"""Fine-tuning the encoder on the semantic score, from labels or from a teacher's probabilities."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Self

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from torch import Tensor, nn

from ..models.inputs import TokenizedRows
from ..models.modeling_stance import StanceModel
from .arguments import Settings
from .frozen import RowEncoder, lower_part
from .low_rank import low_rank
from .objective import Objective, Phase, batches_of_like_length, group, set_dropout
from .start import Start
from .trainer import Trainer

ADAPTER_RATE = 4e-4
LEAST_EPOCHS = 2


class FineTuning(Objective):
    """Trains the semantic scorer and whatever of the encoder asks for gradients."""

    name = "encoder"

    def __init__(
        self,
        encode: RowEncoder,
        labels: Tensor,
        settings: Settings,
        head_factor: float,
        validate: Callable[[], float | None] = lambda: None,
    ) -> None:
        """`labels` are ids or probabilities. The scorer learns `head_factor` times as fast as the encoder."""
        super().__init__()
        self.model, self.encode, self.labels, self.settings = encode.model, encode, labels, settings
        self.epochs, self.head_factor, self._validate = settings.epochs, head_factor, validate
        self.frozen = lower_part(self.model.encoder, encode.depth)

    @property
    def head(self) -> nn.Linear:
        return self.model.scorers["semantic"].classifier

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.frozen:
            module.eval()
        return self

    def phases(self) -> list[Phase]:
        rate = self.settings.learning_rate
        encoder = group(self.model.encoder.parameters(), rate, weight_decay=0.01)
        return [Phase("model", [encoder, group(self.head.parameters(), self.head_factor * rate)])]

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        return batches_of_like_length(self.encode.inputs.lengths.max(1), self.settings.batch_size, random)

    def tokens(self, rows: np.ndarray) -> int:
        lengths = self.encode.inputs.lengths[rows]
        return lengths.size * int(lengths.max())

    def logits(self, rows: np.ndarray) -> Tensor:
        return self.model.mask_untrained(self.head(self.encode(rows).flatten(1)).float())

    def forward(self, rows: np.ndarray, batch: np.ndarray, phase: str) -> Tensor:
        return nn.functional.cross_entropy(self.logits(rows), self.labels[rows])

    def validate(self) -> float | None:
        return self._validate()


def fine_tune(
    start: Start,
    model: StanceModel,
    inputs: TokenizedRows,
    labels: Tensor,
    trainer: Trainer,
    validate: Callable[[], float],
    epochs: int | None = None,
    kept: float = 1.0,
) -> tuple[RowEncoder, Settings]:
    """A model that knows stance gets a small adapter, and the share `kept` of its change; any other learns whole."""
    config, adapter, arguments = model.config.encoder_config, start.knows_stance, trainer.arguments
    rate = ADAPTER_RATE if adapter else 4e-5 * 768 / max(config.hidden_size, 256)
    epochs = epochs or epochs_for(len(labels), arguments.batch_size or 16)
    settings = arguments.settings(epochs=epochs, batch_size=16, learning_rate=rate)
    encode = RowEncoder(model, inputs, int(config.num_hidden_layers * (0.45 if adapter else 1 / 3)), trainer)
    knows_classes = adapter and start.predicts(model.config.label_set)
    if adapter and not knows_classes:
        fit_new_head(encode, labels, trainer)
    with unfrozen(encode, trainer, adapter), keeping(model, kept) if knows_classes else nullcontext():
        trainer.fit(FineTuning(encode, labels, settings, 1 if adapter else 10, (lambda: None) if adapter else validate))
    return encode, settings


@contextmanager
def unfrozen(encode: RowEncoder, trainer: Trainer, adapter: bool) -> Iterator[None]:
    """Within the block, the semantic scorer and the upper layers can learn: whole, or through a low-rank adapter."""
    model, frozen = encode.model, lower_part(encode.model.encoder, encode.depth)
    set_dropout(model.encoder, trainer.arguments.dropout or 0.0)  # On a CPU, its masks take a third of a step.
    model.requires_grad_(False)
    model.scorers["semantic"].requires_grad_(True)
    if adapter:
        with low_rank(model.encoder, frozen, torch.bfloat16 if trainer.bfloat16 else torch.float32):
            yield
    else:
        model.encoder.requires_grad_(True)
        for module in frozen:
            module.requires_grad_(False)
        yield


@contextmanager
def keeping(model: nn.Module, share: float) -> Iterator[None]:
    """After the block, the weights that can learn have only this share of their change (Wortsman et al., 2022)."""
    before = [(each, each.detach().clone()) for each in model.parameters() if each.requires_grad]
    yield
    for weights, old in before:
        weights.detach().lerp_(old, 1 - share)


@torch.no_grad()
def fit_new_head(encode: RowEncoder, labels: Tensor, trainer: Trainer) -> None:
    """Classes that the start lacks get a linear fit first, so that their errors do not undo what the encoder knows."""
    rows = np.sort(np.random.default_rng(0).permutation(len(labels))[:2000])
    features = trainer.map_rows(encode.inputs, encode, "new classes", exact=False, among=rows).flatten(1).cpu()
    head = encode.model.scorers["semantic"].classifier
    sure = 4 * torch.eye(head.out_features)[labels.cpu()[torch.from_numpy(rows)]]  # As logits
    ridge = RidgeCV(np.logspace(0, 4, 9)).fit(features.double().numpy(), sure.numpy())
    head.weight.copy_(torch.from_numpy(ridge.coef_).float())
    head.bias.copy_(torch.from_numpy(ridge.intercept_).float())


def epochs_for(rows: int, batch_size: int, steps: int = 200) -> int:
    """More, up to 5, for a small set, which needs about `steps` steps to move the encoder."""
    return min(max(LEAST_EPOCHS, round(steps / math.ceil(rows / batch_size))), 5)
