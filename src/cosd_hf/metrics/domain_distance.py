"""How far apart two sets of features are."""

import numpy as np
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC


def proxy_a_distance(one: np.ndarray, other: np.ndarray, seed: int = 0) -> float:
    """2 (1 - 2 error) of a linear SVM that tells them apart: 0 when it cannot, 2 when it always can."""
    random, rows = np.random.default_rng(seed), min(len(one), len(other), 1000)
    features = scale(np.concatenate([random.permutation(each)[:rows] for each in (one, other)]).astype(float))
    domains = np.arange(2 * rows) >= rows
    svm = LinearSVC(C=10 / features.shape[1], random_state=seed, max_iter=5000).fit(features[::2], domains[::2])
    return max(2 * (2 * float(svm.score(features[1::2], domains[1::2])) - 1), 0.0)
