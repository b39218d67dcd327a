"""A domain's posts as token states, which are computed once and then read by the views in every step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...data.examples import Example
from ...models.encoders import POOLINGS, WITH_VIEWS, token_mean, tokens_in
from ...models.modeling_stance import StanceModel
from ...models.scorers import Encoded
from ..data import prepare
from ..trainer import Trainer

_MOST_BYTES = 2**29  # Of one domain's states: 6,500 tweets on the default model.


@dataclass
class Domain:
    """
    Attributes:
        features: [rows, passes, size], without what the views read.
        states: [tokens, size], row after row.
        lengths: [rows]
    """

    examples: Sequence[Example]
    features: Tensor
    states: Tensor
    lengths: np.ndarray

    @classmethod
    def read(cls, model: StanceModel, examples: Sequence[Example], trainer: Trainer, label: str) -> "Domain":
        """A random sample, if all the states would take too much memory."""
        inputs, size = prepare(model, examples), model.config.encoder_config.hidden_size
        order = np.random.default_rng(0).permutation(len(examples))
        kept = np.sort(order[2 * size * inputs.lengths[order, 0].cumsum() <= _MOST_BYTES])

        plain = POOLINGS[model.config.pooling.removesuffix(WITH_VIEWS)]

        def states_of(rows: np.ndarray) -> list[tuple[Tensor, Tensor]]:
            batch = tokens_in(inputs.batch(rows, trainer.device))
            features, states = (each.cpu() for each in plain.read(model.encoder, batch))
            own = zip(features.float(), states, inputs.lengths[rows, 0], strict=True)
            return [(pooled, tokens[:length].half().clone()) for pooled, tokens, length in own]

        features, states = zip(*trainer.each_row(inputs, states_of, label, exact=False, among=kept), strict=True)
        pooled, tokens = torch.stack(features).to(trainer.device), torch.cat(states).to(trainer.device)
        return cls([examples[row] for row in kept], pooled, tokens, inputs.lengths[kept, 0])

    def __len__(self) -> int:
        return len(self.lengths)

    def tokens(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """These rows' states, padded, and their mask."""
        positions = np.arange(self.lengths[rows].max())
        mask = positions < self.lengths[rows, None]
        places = ((self.lengths.cumsum() - self.lengths)[rows, None] + positions) * mask
        states = nn.functional.embedding(torch.from_numpy(places).to(self.states.device), self.states)
        return states.float(), torch.from_numpy(mask).to(states.device)

    def encoded(self, model: StanceModel, rows: np.ndarray) -> Encoded:
        features = model.encoder.view_attention(self.features[rows], *self.tokens(rows))
        return Encoded(features, torch.full((len(rows),), -1, device=features.device))

    def means(self) -> Tensor:
        return torch.cat([token_mean(*self.tokens(rows)) for rows in self._batches()])

    @torch.no_grad()
    def output(self, model: StanceModel) -> Any:
        parts = [self.encoded(model, rows)[:2] for rows in self._batches()]
        return model.score(Encoded(*map(torch.cat, zip(*parts, strict=True))))

    def _batches(self) -> list[np.ndarray]:
        return np.split(np.arange(len(self)), range(64, len(self), 64))
