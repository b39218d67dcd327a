"""The coded rows of a run, read and divided before any model is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..data.columns import ReadOptions
from ..data.examples import Example, read_coded
from ..data.splits import split_off, validation_size
from ..metrics.baselines import score_labels
from ..metrics.scores import same_spelling
from ..models.errors import StanceError
from ..models.inputs import Inputs, check_target_fits
from ..models.labels import STANCES

MAX_TARGETS = 100_000


@dataclass
class CodedData:
    training: list[Example]
    validation: list[Example]
    hashes: list[str]

    @classmethod
    def read(
        cls, data: Any, validation: Any, layout: ReadOptions, seed: int, share: float | None = None
    ) -> "CodedData":
        """Honours a split column. Without validation rows, holds out `share` of the rest, or a fitting number."""
        examples, hashes = read_coded(data, layout)
        training = [each for each in examples if each.split in (None, "train")]
        held = [each for each in examples if each.split == "validation"]
        if not training:
            raise StanceError("The split column marks no row as train, and only such rows are trained on.")
        if len(stances := {each.label for each in training}) < 2:
            raise StanceError(f"Every training row is {STANCES[stances.pop()]!r}. Training needs two stances or more.")
        if validation is not None:
            given, more_hashes = read_coded(validation, layout)
            held, hashes = [each for each in given if each.split in (None, "validation")], hashes + more_hashes
            if not held:
                raise StanceError("The split column of the validation data marks no row as validation.")
        if not held:
            size = max(round(share * len(training)), 1) if share else validation_size(len(training))
            training, held = split_off(training, size, seed)
        if not held:
            raise StanceError("There are too few different posts to hold one out. Code more, or pass --validation.")
        coded = cls(training, held, hashes)
        if len(coded.targets) > MAX_TARGETS:
            raise StanceError(f"There are over {MAX_TARGETS:,} targets. Is --target-column the right column?")
        return coded

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(same_spelling(each.target for each in self.training)))

    @property
    def stances(self) -> list[str]:
        return [STANCES[label] for label in sorted({each.label for each in self.training})]

    def score(self, logits: Tensor) -> dict[str, Any]:
        return score_labels(logits.argmax(1).tolist(), self.validation)


def prepare(model: Any, examples: Sequence[Example]) -> Inputs:
    for target in {each.target for each in examples}:
        check_target_fits(model.config, model.tokenizer, target)
    return model.prepare([each.text for each in examples], [each.target for each in examples])


def labels_of(examples: Sequence[Example], device: torch.device) -> Tensor:
    return torch.tensor([each.label for each in examples], device=device)


def score_features(model: Any, features: Tensor, inputs: Inputs) -> Any:
    """The model's output for features that are already computed."""
    with torch.no_grad():
        return model.score(features, **{name: each.to(features.device) for name, each in inputs.extras.items()})
