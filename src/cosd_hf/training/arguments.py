"""The settings of a training run, checked when they are made."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..models.configuration_stance import check_hypotheses
from ..models.errors import StanceError

PRECISIONS = ("auto", "float32", "bfloat16")


class Settings(NamedTuple):
    """What an objective trains with, once the recipe has filled in all that the user left open."""

    epochs: int
    batch_size: int
    learning_rate: float


@dataclass(frozen=True, kw_only=True)
class RunArguments:
    """What every kind of training takes. `None` leaves a value to the recipe.

    Attributes:
        start: The model to train on from: `default`, `fast`, a folder or a Hub name.
        encoder: A bare encoder to begin with instead.
        batch_size: Rows a step, over all processes together.
        gradient_accumulation: Passes that each process cuts its part of a step into. Long texts get more.
        precision: `auto` is the launcher's `--mixed_precision`, or else bfloat16 where the device is fast at it.
        dropout: Replaces every dropout rate.
        hypotheses: Sentences with `{target}` that each text is paired with.
        max_length: Tokens of text and hypothesis together.
        checkpoint_seconds: The most work that a killed run loses.
    """

    start: str | Path | None = None
    encoder: str | Path | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    gradient_accumulation: int = 1
    precision: str = "auto"
    dropout: float | None = None
    hypotheses: Sequence[str] | None = None
    max_length: int = 512
    checkpoint_seconds: float = 120

    def __post_init__(self) -> None:
        self.require_at_least(epochs=1, batch_size=1, gradient_accumulation=1, max_length=32, seed=0, learning_rate=0)
        self.require_choice("precision", PRECISIONS)
        if self.dropout is not None and not 0 <= self.dropout < 1:
            raise StanceError(f"dropout: {self.dropout} must be at least 0 and below 1.")
        if self.hypotheses is not None:
            check_hypotheses(self.hypotheses)
        if not isinstance(self.start, str | Path | None):
            raise StanceError("start: give a name or a folder. Save a model that is in memory with save_pretrained.")
        if self.start is not None and self.encoder is not None:
            raise StanceError("Give either --from or --encoder, not both.")

    def settings(self, **defaults: Any) -> Settings:
        asked = {name: getattr(self, name) for name in Settings._fields}
        return Settings(**defaults | {name: value for name, value in asked.items() if value is not None})

    def require_at_least(self, **limits: float) -> None:
        for name, least in limits.items():
            value = getattr(self, name)
            if value is not None and not value >= least:
                raise StanceError(f"{name}: {value} is too small. Use {least} or more.")

    def require_choice(self, name: str, choices: Any) -> None:
        if getattr(self, name) not in choices:
            raise StanceError(f"{name}: unknown value {getattr(self, name)!r}. Choose one of {', '.join(choices)}.")
