"""Whether a newly trained model may predict in 8-bit integers."""

import random
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from ..data.examples import Example
from ..models.modeling_stance import StanceModel
from ..models.rounding import in_integers, integer_pass, mark_of
from .data import prepare
from .trainer import Trainer

_ROWS = 128
MOST_MOVED = 0.025  # The general models move about this much, and keep 98% of their labels with room to spare.


def check_rounding(model: StanceModel, held_out: Sequence[Example], trainer: Trainer) -> None:
    """The probability that moves between classes estimates the share of labels that change, and needs fewer rows."""
    model.config.rounding_mark = mark_of(model)
    if (packed := integer_pass(model)) is not None:
        inputs = prepare(model, random.Random(0).sample(held_out, min(len(held_out), _ROWS)))

        def moved(rows: np.ndarray) -> Tensor:
            batch = inputs.batch(rows, trainer.device)
            return (in_integers(model, packed, batch).logits.softmax(1) - model(**batch).logits.softmax(1)).abs()

        if trainer.map_rows(inputs, moved, "checking 8-bit integers").sum(1).mean() / 2 <= MOST_MOVED:
            return
    model.config.rounding_mark = None
