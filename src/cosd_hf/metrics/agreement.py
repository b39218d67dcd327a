"""How well coders agree. `labels` is [posts, coders], and negative where a coder gave none."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from ..models.labels import LabelSet

MAX_PAIRED = 10  # Of more coders, only the busiest are compared in pairs.
_MAX_REFITS = 100
Score = tuple[float | None, float | None, float | None]  # With its 95% limits; none if only one class was used.


def alpha(labels: np.ndarray, classes: LabelSet) -> Score:
    """Krippendorff's, on the posts with two labels or more; ordinal for a scale."""
    labels = np.sort(labels[coded_twice(labels)], axis=1)  # It does not matter who gave which.
    return _with_interval(partial(_alpha, ordinal=classes.ordinal), labels[:, (labels >= 0).any(0)])


def kappas(labels: np.ndarray, coders: Sequence[str], classes: LabelSet) -> list[dict[str, Any]]:
    """Cohen's, for each two coders on the posts that both coded; with quadratic weights for a scale."""
    weights = "quadratic" if classes.ordinal else None

    def kappa(rows: np.ndarray) -> float:
        return cohen_kappa_score(*rows.T, labels=range(len(classes)), weights=weights)

    found = []
    for pair in combinations(sorted(np.argsort(-(labels >= 0).sum(0), kind="stable")[:MAX_PAIRED]), 2):
        if len(rows := labels[:, pair][coded_twice(labels[:, pair])]):
            score = dict(zip(("kappa", "low", "high"), _with_interval(kappa, rows), strict=True))
            same = float((rows[:, 0] == rows[:, 1]).mean())
            found.append({"coders": [coders[each] for each in pair], "posts": len(rows), "same": same, **score})
    return found


def model_beside_coders(
    predicted: np.ndarray, labels: np.ndarray, coders: Sequence[str], classes: LabelSet
) -> list[dict[str, Any]]:
    """`kappas` with the model as one more coder, on only the posts where coders can be compared too."""
    return kappas(np.column_stack([predicted, labels])[coded_twice(labels)], ["the model", *coders], classes)


def coded_twice(labels: np.ndarray) -> np.ndarray:
    return (labels >= 0).sum(1) > 1


def _alpha(labels: np.ndarray, ordinal: bool) -> float:
    from nltk.metrics import AnnotationTask, binary_distance, interval_distance

    posts, coders = np.nonzero(labels >= 0)
    ranks = stats.rankdata(labels[posts, coders])  # The ordinal distance is the interval one between mean ranks.
    votes = zip(coders.tolist(), posts.tolist(), ranks.tolist(), strict=True)
    return AnnotationTask(votes, interval_distance if ordinal else binary_distance).alpha()


def _with_interval(statistic: Callable[[np.ndarray], float], rows: np.ndarray) -> Score:
    """A jackknife over the posts, on Fisher's z scale. The order of the posts does not matter."""

    def of(some: np.ndarray) -> float:
        return float(statistic(some)) if len(np.unique(some[some >= 0])) > 1 else math.nan

    if math.isnan(score := of(rows)):
        return None, None, None
    kinds, counts = np.unique(rows, axis=0, return_counts=True)
    rows = np.repeat(kinds, counts, axis=0)
    if score > 1 - 1e-9:  # No redrawing finds a disagreement, but up to three may have been missed by chance.
        missed = np.full((3, rows.shape[1]), -1)
        missed[:, :2] = np.argsort(-np.bincount(rows[rows >= 0]), kind="stable")[:2]
        return score, of(np.concatenate([rows, missed])), score
    if len(kinds) <= _MAX_REFITS:  # Posts with the same labels need only one refit.
        refits = np.repeat([of(np.delete(rows, last, axis=0)) for last in counts.cumsum() - 1], counts)
    else:
        groups = np.random.default_rng(0).permutation(len(rows)) % _MAX_REFITS
        refits = np.array([of(rows[groups != group]) for group in range(_MAX_REFITS)])
    error = math.sqrt((len(refits) - 1) * refits.var())
    if not (error > 1e-9 and score > -1):  # As when one coder uses one class only.
        return score, min(score, -1.0), 1.0
    half = stats.t.ppf(0.975, len(refits) - 1) * error / (1 - score**2)
    return score, math.tanh(math.atanh(score) - half), math.tanh(math.atanh(score) + half)
