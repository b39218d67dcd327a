"""What a user should know of a finished CoSD run, beyond its scores."""

from collections.abc import Iterator
from typing import Any

from ...metrics.uncertainty import rough_margin
from ..summary import Summary

_ROWS_FOR_A_STEADY_SCORE = 100


def findings_of(summary: Summary, config: Any, validation_rows: int, averaged: bool) -> Iterator[str]:
    if validation_rows < _ROWS_FOR_A_STEADY_SCORE:
        margin = rough_margin(validation_rows)
        yield f"With so few validation rows, these scores may be off by about {margin:.0f} points."
    if config.recipe == "zero-shot":
        yield "Training lost to the zero-shot start, so the start was saved. More coded rows may help."
    else:
        if averaged:
            yield "With so few training rows, the trained weights were averaged with the zero-shot start's."
        if rare := len(config.targets) - len(config.topic_targets):
            yield (
                f"{rare:,} of {len(config.targets):,} targets had too few rows for topics. They use the encoder's "
                "semantic score alone, and their predictions are marked unseen_target."
            )
    if summary.scores[summary.saved]["macro_f_avg"] <= summary.scores["majority class"]["macro_f_avg"]:
        yield "This model is no better than always answering the majority class."
    if "zero-shot start" in summary.scores and _looks_swapped(summary.scores["zero-shot start"]["per_class"]):
        yield (
            "Zero-shot seldom agrees with your favor and against rows. Check that the labels are not swapped "
            "(--labels), and that the target names what favor is in favor of."
        )


def _looks_swapped(per_class: dict[str, dict[str, float]]) -> bool:
    sides = [per_class["favor"], per_class["against"]]
    rows, agreed = sum(side["support"] for side in sides), sum(side["support"] * side["recall"] for side in sides)
    return rows >= 4 and agreed < rows / 4
