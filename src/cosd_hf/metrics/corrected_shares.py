"""Stance shares from a coded random sample, sharpened by the model's predictions for all rows.

This is prediction-powered inference with a fitted weight (a regression estimator): the sample shows how true labels
depend on predictions, and that relation is applied to the mean prediction of the whole population.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from ..models.labels import LabelSet

_Z = 1.959964
MIN_ROWS_TO_CORRECT = 20  # With fewer, the relation cannot be learnt and the sample stands alone.


class Estimate(NamedTuple):
    """Each is [classes]: the shares, and their 95% limits."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Units(NamedTuple):
    """For shares of people, not posts: each coded row's author, and its weight, 1 over that author's number of posts.

    With these, `population` is the sum of all rows' weights, and `mean_probabilities` is weighted too.
    """

    ids: np.ndarray
    weights: np.ndarray


def coded_only(
    labels: np.ndarray, population: float, classes: int = len(LabelSet()), units: Units | None = None
) -> Estimate:
    if not len(labels):
        return Estimate(np.full(classes, np.nan), np.zeros(classes), np.ones(classes))
    truth, worth, coded = _by_unit(np.eye(classes)[labels], units)
    return _with_interval(worth @ truth / worth.sum(), worth.sum(), coded / population)


def corrected(
    labels: np.ndarray,
    probabilities: np.ndarray,
    mean_probabilities: np.ndarray,
    population: float,
    units: Units | None = None,
) -> Estimate:
    """`labels` and `probabilities` [rows, classes] are the sample's; `mean_probabilities` is the population's."""
    classes = len(mean_probabilities)
    if not can_correct(len(labels), population, units):
        return coded_only(labels, population, classes, units)
    (truth, worth, coded), (predicted, *_) = _by_unit(np.eye(classes)[labels], units), _by_unit(probabilities, units)
    rows = worth.sum()
    mean_truth, mean_predicted = worth @ truth / rows, worth @ predicted / rows
    x, y = predicted - mean_predicted, truth - mean_truth
    # The ridge steadies a class that is rarely predicted.
    solve = np.linalg.solve((x.T * worth) @ x + np.eye(classes), x.T * worth)
    slopes = solve @ y
    share = (mean_truth + (mean_probabilities - mean_predicted) @ slopes).clip(0)
    # Each unit's error is that of a fit without it. One more error keeps a lucky sample from claiming certainty.
    errors = (y - x @ slopes) / (1 - np.einsum("ij,ji->i", x, solve))[:, None]
    variance_ratio = (worth**2 @ errors**2 + 1) / (rows * mean_truth * (1 - mean_truth) + 1)
    return _with_interval(share / share.sum(), rows / variance_ratio, coded / population)


def can_correct(rows: int, population: float, units: Units | None = None) -> bool:
    """Whether the coded rows are enough to learn from, and leave something to estimate."""
    if not rows:
        return False
    _, worth, coded = _by_unit(np.ones((rows, 1)), units)
    return bool(worth.sum() >= MIN_ROWS_TO_CORRECT and not _is_all(coded / population))


def _by_unit(values: np.ndarray, units: Units | None) -> tuple[np.ndarray, np.ndarray, float]:
    """Each unit's mean of `values`, how many rows of a plain sample each is worth, and the weight of all together.

    An author's posts are one observation, however many are coded. The worths add up to Kish's effective sample size.
    """
    if units is None:
        return values, np.ones(len(values)), len(values)
    ids = np.unique(units.ids, return_inverse=True)[1]
    weights = np.bincount(ids, units.weights)
    means = np.stack([np.bincount(ids, units.weights * each) / weights for each in values.T], axis=1)
    return means, weights * weights.sum() / (weights**2).sum(), weights.sum()


def _is_all(part: float) -> bool:
    return part > 1 - 1e-9  # Weights add up only to within rounding.


def _with_interval(share: np.ndarray, rows: np.ndarray | float, part_coded: float) -> Estimate:
    """The interval of a plain sample of this many rows."""
    share = share.clip(0, 1)
    if _is_all(part_coded):
        return Estimate(share, share, share)
    worth = rows / (1 - part_coded)
    centre = (share * worth + _Z**2 / 2) / (worth + _Z**2)
    half = _Z * np.sqrt(share * (1 - share) * worth + _Z**2 / 4) / (worth + _Z**2)
    # Wilson's interval covers too seldom when a class has only a row or two; Clopper and Pearson's never does.
    hits, misses = share * worth, (1 - share) * worth
    few = np.minimum(hits, misses) < 3
    low = np.where(few, np.where(hits > 1e-9, betaincinv(hits, misses + 1, 0.025), 0), centre - half)
    high = np.where(few, np.where(misses > 1e-9, betaincinv(hits + 1, misses, 0.975), 1), centre + half)
    return Estimate(share, low, high)
