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


def coded_only(labels: np.ndarray, population: int, classes: int = len(LabelSet())) -> Estimate:
    if not len(labels):
        return Estimate(np.full(classes, np.nan), np.zeros(classes), np.ones(classes))
    shares = np.bincount(labels, minlength=classes) / len(labels)
    return _with_interval(shares, len(labels), population, np.ones(classes))


def corrected(
    labels: np.ndarray, probabilities: np.ndarray, mean_probabilities: np.ndarray, population: int
) -> Estimate:
    """`labels` and `probabilities` [rows, classes] are the sample's; `mean_probabilities` is the population's."""
    rows, classes = len(labels), len(mean_probabilities)
    if rows < MIN_ROWS_TO_CORRECT or rows >= population:
        return coded_only(labels, population, classes)
    truth = np.eye(classes)[labels]
    x, y = probabilities - probabilities.mean(0), truth - truth.mean(0)
    solve = np.linalg.solve(x.T @ x + np.eye(classes), x.T)  # The ridge steadies a class that is rarely predicted.
    slopes = solve @ y
    share = (truth.mean(0) + (mean_probabilities - probabilities.mean(0)) @ slopes).clip(0)
    # Each row's error is that of a fit without it. One more error keeps a lucky sample from claiming certainty.
    errors = (y - x @ slopes) / (1 - np.einsum("ij,ji->i", x, solve))[:, None]
    return _with_interval(share / share.sum(), rows, population, ((errors**2).sum(0) + 1) / ((y**2).sum(0) + 1))


def _with_interval(share: np.ndarray, rows: int, population: int, variance_ratio: np.ndarray) -> Estimate:
    """The interval of a plain sample of the size that this one is worth."""
    if rows >= population:
        return Estimate(share, share, share)
    worth = rows / variance_ratio / (1 - rows / population)
    centre = (share * worth + _Z**2 / 2) / (worth + _Z**2)
    half = _Z * np.sqrt(share * (1 - share) * worth + _Z**2 / 4) / (worth + _Z**2)
    # Wilson's interval covers too seldom when a class has only a row or two; Clopper and Pearson's never does.
    hits, misses = share * worth, (1 - share) * worth
    few = np.minimum(hits, misses) < 3
    low = np.where(few, np.where(hits > 1e-9, betaincinv(hits, misses + 1, 0.025), 0), centre - half)
    high = np.where(few, np.where(misses > 1e-9, betaincinv(hits + 1, misses, 0.975), 1), centre + half)
    return Estimate(share, low, high)
