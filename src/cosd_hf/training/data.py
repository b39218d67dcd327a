"""The coded rows of a run, read and divided before any model is loaded."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any

import torch
from torch import Tensor

from ..data.coders import check_coders
from ..data.columns import ReadOptions
from ..data.examples import Example
from ..data.sources import as_sources, open_table
from ..data.splits import copies_among, split_off, validation_size
from ..data.votes import conflicts_in, read_votes, votes_by_post
from ..metrics.baselines import rows_by_target, score_labels
from ..models.errors import StanceError
from ..models.inputs import TokenizedRows, check_target_fits
from ..models.labels import STANCES, LabelSet
from ..models.modeling_stance import StanceModel
from ..models.scorers import EntailmentScorer
from .passages import decisive_passage, passage_on_target, shortened

logger = logging.getLogger(__name__)
MAX_TARGETS = 100_000


@dataclass
class TrainingData:
    training: list[Example]
    validation: list[Example]
    labels: LabelSet
    hashes: list[str]
    validation_hashes: list[str] = field(default_factory=list)

    @classmethod
    def read(
        cls, data: Any, validation: Any, how: ReadOptions, seed: int, share: float | None = None
    ) -> "TrainingData":
        """Honours a split column. Without validation rows, holds out `share` of the rest, or a fitting number."""
        tables = [open_table(source, how) for source in as_sources(data)]
        check_coders(tables, how)
        examples, hashes = read_votes(tables, how)
        training = [each for each in examples if each.split in (None, "train")]
        held = [each for each in examples if each.split == "validation"]
        if not training:
            raise StanceError("The split column marks no row as train, and only such rows are trained on.")
        if len(present := {each.label for each in training}) < 2:
            name = how.label_set.names[present.pop()]
            raise StanceError(f"Every training row is {name!r}. Training needs two stances or more.")
        if len(rows_by_target(training)) > MAX_TARGETS:
            raise StanceError(f"There are over {MAX_TARGETS:,} targets. Is --target-column the right column?")
        posts = votes_by_post(training)
        if conflicts := conflicts_in(posts):
            logger.warning(f"{conflicts} Each label counts as a vote, and a split vote is learnt as split.")
        are_votes = bool(conflicts) or how.names_coders
        held_hashes: list[str] = []
        if validation is not None:
            given, held_hashes = read_votes(validation, how)
            held = [each for each in given if each.split in (None, "validation")]
            if not held:
                raise StanceError("The split column of the validation data marks no row as validation.")
        if held:
            held = _not_among(training, held)
        else:
            count = len(posts) if are_votes else len(training)
            size = max(round(share * count), 1) if share else validation_size(count)
            training, held = split_off(training, size * len(training) // count, seed)
        if not held:
            raise StanceError("There are too few different posts to hold one out. Code more, or pass --validation.")
        if are_votes:  # One vote a post: all of them would make a score look surer than it is.
            held = list(map(random.Random(seed).choice, votes_by_post(held)))
        return cls(training, held, how.label_set, hashes, held_hashes)

    @property
    def untrained(self) -> list[str]:
        present = {each.label for each in self.training}
        return [name for index, name in enumerate(self.labels) if index not in present]

    def score(self, logits: Tensor) -> dict[str, Any]:
        return score_labels(logits.argmax(1).tolist(), self.validation, self.labels)


def _not_among(training: list[Example], validation: list[Example]) -> list[Example]:
    fresh = list(filterfalse(copies_among(training), validation))
    if not fresh:
        raise StanceError(
            "Every validation row is also a training row. Give other rows, or none to have some held out."
        )
    if len(fresh) < len(validation):
        logger.info(f"Left out {len(validation) - len(fresh):,} validation rows that are also training rows.")
    return fresh


def prepare(model: StanceModel, examples: Sequence[Example]) -> TokenizedRows:
    """One row for each example. A model that is given replies to learn from will read contexts from then on."""
    config = model.config
    for target in {each.target for each in examples}:
        check_target_fits(config, model.tokenizer, target)
    asks_nli = any(isinstance(each, EntailmentScorer) for each in model.scorers.values())
    if not (config.data_hashes or asks_nli) and any(each.context for each in examples):
        config.learnt_replies = True
    rows = model.prepare([each.query for each in examples])
    if not rows.truncated.any():
        return rows
    knows_stance = config.pooling.startswith("nli") and None not in map(config.label_set.find, STANCES[:2])
    choose = decisive_passage if knows_stance else passage_on_target
    return model.prepare([each.query for each in shortened(model, examples, choose, rows.truncated)])


def labels_of(examples: Sequence[Example], device: torch.device) -> Tensor:
    return torch.tensor([each.label for each in examples], device=device)
