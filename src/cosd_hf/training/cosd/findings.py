"""What a user should know of a finished CoSD run, beyond its scores."""

from collections.abc import Iterator
from typing import Any

from ...metrics.uncertainty import margin
from ..summary import Summary
from .lda import MIN_TARGET_POSTS
from .recipes import START, Recipe

_ROWS_FOR_A_STEADY_SCORE = 100


def findings_of(summary: Summary, recipe: Recipe) -> Iterator[str]:
    data, scores = recipe.data, summary.scores
    if len(data.validation) < _ROWS_FOR_A_STEADY_SCORE:
        points = margin(recipe.logits[summary.saved].argmax(1).tolist(), data.validation, data.labels)
        yield f"With so few validation rows, these scores may be off by about {points:.0f} points."
    if {*data.hashes, *data.validation_hashes} & set(recipe.start.model.config.data_hashes):
        yield "The start was trained on one of these files. If it saw the validation rows, these scores are too high."
    if summary.saved == START:
        yield "Training lost to its start, so the start was saved. More coded rows may help."
    elif rare := len(summary.label_counts) - len(recipe.fitted.targets):
        yield (
            f"{rare:,} of {len(summary.label_counts):,} targets had too few rows for topics, which need "
            f"{MIN_TARGET_POSTS} training posts that are not near-copies and share some words. They use the encoder's "
            "semantic score alone, and their predictions are marked unseen_target."
        )
    balanced = "macro_f_avg" if "macro_f_avg" in scores[summary.saved] else "macro_f1"
    if scores[summary.saved][balanced] <= scores["majority class"][balanced]:
        yield "This model is no better than always answering the majority class."
    if START in scores and _looks_swapped(scores[START]["per_class"]):
        yield (
            "The start seldom agrees with your favor and against rows. Check that the labels are not swapped "
            "(--labels), and that the target names what favor is in favor of."
        )


def _looks_swapped(per_class: dict[str, Any]) -> bool:
    sides = [scores for name, scores in per_class.items() if name.lower() in ("favor", "against")]
    rows, agreed = sum(side["support"] for side in sides), sum(side["support"] * side["recall"] for side in sides)
    return rows >= 4 and agreed < rows / 4
