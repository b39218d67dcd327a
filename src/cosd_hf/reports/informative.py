"""Which posts are most worth coding for training."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from ..models.words import post_key
from .predictions import margins

NEAR_COPY = 0.8  # The cosine between two posts' sets of words. Weighting rare words would tell spam's variants apart.
_CHARACTERS_COMPARED = 2000


def choose_informative(
    posts: Sequence[tuple[str, str]],
    probabilities: np.ndarray,
    size: int,
    seed: int = 0,
    coded: Sequence[tuple[str, str]] = (),
    *,
    by_class: bool = True,
    chance: float = 0.0,
) -> list[int]:
    """The places of up to `size` of the `posts`, each a text and its target.

    The targets take turns. Each gives the post whose two likeliest classes are closest, discounted by its likeness to
    the target's posts that are chosen or `coded`. A near-copy of one of those is never chosen.

    Args:
        by_class: A target's predicted classes take turns too.
        chance: 0 takes the most doubtful post; 1 draws posts in proportion to the doubt about them.
    """
    random = np.random.default_rng(seed)
    doubt = (1 - margins(probabilities)).clip(1e-6) / random.exponential(size=len(posts)) ** chance
    hasher = HashingVectorizer(analyzer=lambda post: post_key(post[0][:_CHARACTERS_COMPARED]).split(), binary=True)
    words = hasher.transform([*posts, *coded])
    posts_by_word, likeness = words[: len(posts)].T.tocsr(), np.zeros(len(posts))
    targets = np.unique([target for _, target in (*posts, *coded)], return_inverse=True)[1]

    def take(row: int) -> None:
        alike = words[row] @ posts_by_word
        own = targets[alike.indices] == targets[row]
        np.maximum.at(likeness, alike.indices[own], alike.data[own])

    for row in range(len(posts), len(targets)):
        take(row)
    groups = defaultdict(list)
    for row in random.permutation(len(posts)).tolist():
        groups[targets[row], probabilities[row].argmax() if by_class else 0].append(row)
    turns = deque(map(np.array, groups.values()))
    chosen: list[int] = []
    while turns and len(chosen) < size:
        rows = turns.popleft()
        worth = doubt[rows] * (1 - (likeness[rows] / NEAR_COPY) ** 2)
        if (worth > 0).any():
            chosen.append(int(rows[worth.argmax()]))
            take(chosen[-1])
            turns.append(np.delete(rows, worth.argmax()))
    return chosen
