"""How sure a score is, and how well a model knows when it is sure."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.examples import Example
from ..models.labels import LabelSet
from .scores import confusions, f1, f_avg, scale_scores, sides

MAX_TARGETS = 30


def margin(predictions: Sequence[Any], examples: Sequence[Example], classes: LabelSet = LabelSet()) -> float:
    """In points: how far the true `headline` score may lie from the measured one, 19 times in 20.

    Redrawing the rows alone would never find a mistake, or a hit, that a rare class happens to lack. So this bootstrap
    draws weights for them, and adds a little to every cell of the confusion matrix.
    """
    counts = confusions(predictions, [each.label for each in examples], None, classes)[1][0]
    drawn = np.random.default_rng(0).gamma(counts + _prior(len(classes)), size=(4000, *counts.shape))
    limits = np.quantile(f_avg(drawn, classes), [0.025, 0.975])
    return 100 * float(np.abs(limits - f_avg(counts, classes)).max())


def _prior(classes: int) -> np.ndarray:
    """Half a hit and half a mistake for each class."""
    return np.where(np.eye(classes), 0.5, 0.5 / (classes - 1))


def largest_targets(by_target: np.ndarray) -> np.ndarray:
    """Those that get an interval of their own."""
    return np.argsort(-by_target.sum((1, 2)), kind="stable")[:MAX_TARGETS]


def bootstrap(
    by_target: np.ndarray, draws: int = 1000, seed: int = 0, classes: LabelSet = LabelSet()
) -> dict[str, np.ndarray]:
    """95% intervals, [2, ...], from redrawing each target's rows. Takes `scores.confusions`.

    Of many targets most are small, and one with a single row would never vary. So all rows are then redrawn together,
    and for the macro score the targets are. `per_target` is in the order of `largest_targets`.

    Few rows may lack a kind of mistake, or of hit, that no redrawing then finds. So each interval is widened to hold
    that of a smoothed draw, as in `margin`.
    """
    random = np.random.default_rng(seed)

    def redrawn(counts: np.ndarray) -> np.ndarray:
        return random.multinomial(counts.sum(), counts.ravel() / counts.sum(), draws).reshape(draws, *counts.shape)

    def smoothed(counts: np.ndarray, parts: int = 1) -> np.ndarray:
        """Targets that are scored together share one prior."""
        return random.gamma(counts + _prior(len(classes)) / parts, size=(draws, *counts.shape))

    largest = by_target[largest_targets(by_target)]
    drawn = np.stack([redrawn(each) for each in largest], axis=1)
    per_target, together = f_avg(drawn, classes), smoothed(largest, len(largest))
    apart = smoothed(largest) if len(largest) > 1 else together
    if len(by_target) <= MAX_TARGETS:
        pooled, macro = drawn.sum(1), per_target.mean(1)
        smooth_pooled, smooth_macro = together.sum(1), f_avg(together, classes).mean(1)
    else:
        scores, counts = np.unique(f_avg(by_target, classes), return_counts=True)
        pooled, macro = redrawn(by_target.sum(0)), redrawn(counts) @ scores / len(by_target)
        smooth_pooled = smoothed(by_target.sum(0))
        smooth_macro = random.dirichlet([*counts, 0.5, 0.5], draws) @ [*scores, 0, 1]
    plain = _limits(pooled, per_target, macro, classes)
    smooth = _limits(smooth_pooled, f_avg(apart, classes), smooth_macro, classes)
    return {name: np.sort([*plain[name], *smooth[name]], axis=0)[[0, -1]] for name in plain}


def _limits(pooled: np.ndarray, per_target: np.ndarray, macro: np.ndarray, classes: LabelSet) -> dict[str, np.ndarray]:
    values = {"macro_f1": f1(pooled).mean(-1), "per_target": per_target, "per_class": f1(pooled)}
    if sides(classes):
        values |= {"micro_f_avg": f_avg(pooled, classes), "macro_f_avg": macro}
    values |= scale_scores(pooled) if classes.ordinal else {}
    return {name: np.quantile(each, [0.025, 0.975], axis=0) for name, each in values.items()}


def calibration(confidence: np.ndarray, right: np.ndarray, bins: int = 10) -> dict[str, Any]:
    """The expected calibration error of the top label, over equally wide bins, and the bins that have rows."""
    index = np.minimum((confidence * bins).astype(int), bins - 1)
    rows, claimed, achieved = (np.bincount(index, weights, bins) for weights in (None, confidence, right))
    used = rows > 0
    return {
        "error": float(np.abs(claimed - achieved).sum() / len(confidence)),
        "confidence": claimed[used] / rows[used],
        "accuracy": achieved[used] / rows[used],
        "rows": rows[used],
    }


def accuracy_by_coverage(confidence: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of rows kept, surest first, and the accuracy on them."""
    kept = np.arange(1, len(right) + 1)
    return kept / len(right), right[np.argsort(-confidence, kind="stable")].cumsum() / kept
