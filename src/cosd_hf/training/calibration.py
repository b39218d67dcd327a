"""Weights for a model's scores, fitted on rows that it did not train on."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

_PULL = 4.0  # Towards the prior, in nats for each squared unit of weight. It decides when rows are few.


def fit_weights(scores: Tensor, labels: Tensor, trained_ids: Sequence[int], prior: Sequence[float]) -> Tensor:
    """The non-negative weights that make softmax(weights . scores) likeliest; scores are [rows, parts, classes].

    The first part never falls to zero, so a model always ranks the classes.
    """
    trained = torch.tensor(trained_ids)
    right = labels.cpu()[:, None] == trained
    scores = scores.cpu().double()[right.any(1)][..., trained]
    right, start = right[right.any(1)], torch.tensor(prior, dtype=torch.float64)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights = torch.tensor(values, requires_grad=True)
        log_probabilities = torch.einsum("p,rps->rs", weights, scores).log_softmax(1)
        total = _PULL * (weights - start).square().sum() - log_probabilities[right].sum()
        return total.item(), torch.autograd.grad(total, weights)[0].numpy()

    bounds = [(0.05, None)] + [(0, None)] * (len(prior) - 1)
    return torch.tensor(minimize(loss, np.array(prior), jac=True, method="L-BFGS-B", bounds=bounds).x).float()


def fit_scale(logits: Tensor, labels: Tensor, trained_ids: Sequence[int]) -> float:
    """The weight of one score, [rows, classes]. Give it already scaled: the pull suits weights near 1."""
    return fit_weights(logits[:, None], labels, trained_ids, [1.0]).item()
