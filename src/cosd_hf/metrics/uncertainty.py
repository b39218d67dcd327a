"""How sure a score is, and how well a model knows when it is sure."""

from typing import Any

import numpy as np

from .scores import f1, f_avg


def rough_margin(rows: int) -> float:
    """In points: two standard errors of a score near 50."""
    return 100 / rows**0.5


def bootstrap(by_target: np.ndarray, draws: int = 1000, seed: int = 0) -> dict[str, np.ndarray]:
    """95% intervals, [2, ...], from redrawing each target's rows. Takes `scores.confusions`."""
    sizes = by_target.sum((1, 2))
    chances = by_target.reshape(-1, 9) / sizes[:, None]
    random = np.random.default_rng(seed)
    pooled, per_target = [], []
    for _ in range(draws):
        drawn = random.multinomial(sizes, chances).reshape(-1, 3, 3)
        pooled.append(drawn.sum(0))
        per_target.append(f_avg(drawn))
    values = {
        "micro_f_avg": f_avg(np.array(pooled)),
        "macro_f_avg": np.mean(per_target, axis=1),
        "per_target": np.array(per_target),
        "per_class": f1(np.array(pooled)),
    }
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
