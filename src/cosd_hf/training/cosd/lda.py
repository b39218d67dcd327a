"""Fitting LDA for each target and class (section III-B of the paper)."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from scipy.sparse import csr_array
from sklearn.decomposition import LatentDirichletAllocation
from torch import Tensor
from torch.nn.functional import one_hot

from ...data.examples import Example
from ...metrics.baselines import rows_by_target
from ...models.topics import Topics, bag_of_words, infer, padded_bags
from ...models.words import words_of
from ..privacy import MIN_POSTS, near_copies
from .stop_words import stop_words_for

MIN_TARGET_POSTS = 30
MAX_VOCABULARY = 10_000


@dataclass
class FittedTopics:
    """
    Attributes:
        targets: Those with enough posts for topics.
        held_out_shares: [examples, topics]: each text's shares under topics that leave that text out. A text's own
            topics give its label away, so weights learnt from them would trust topics far too much.
    """

    targets: list[str]
    topics: Topics | None
    held_out_shares: Tensor


def fit_topics(
    examples: Sequence[Example], classes: int, num_topics: int, seed: int, allowed: Callable[[str], bool] = bool
) -> FittedTopics:
    """Only words that are `allowed` enter a vocabulary."""
    targets, vocabularies, weights = [], [], []
    shares = torch.zeros(len(examples), classes * num_topics)
    for rows in rows_by_target(examples).values():
        keys = near_copies([examples[row].text for row in rows])
        posts = dict(zip(keys, (examples[row] for row in rows), strict=True))  # Copies count once.
        vocabulary = [*filter(allowed, _vocabulary(list(posts.values())))] if len(posts) >= MIN_TARGET_POSTS else []
        if vocabulary:
            target_weights, held_out = _fit_target(list(posts.values()), vocabulary, classes, num_topics, seed)
            place = {key: index for index, key in enumerate(posts)}
            shares[rows] = held_out[[place[key] for key in keys]].float()
            targets.append(" ".join(examples[rows[0]].target.split()))
            vocabularies.append(vocabulary)
            weights.append(target_weights.float())
    return FittedTopics(targets, Topics.from_words(vocabularies, torch.cat(weights)) if targets else None, shares)


def _vocabulary(posts: Sequence[Example]) -> list[str]:
    counts = Counter(word for post in posts for word in set(words_of(post.text)))
    stop_words = stop_words_for(counts)
    words = [word for word, n in counts.items() if MIN_POSTS <= n <= len(posts) / 2 and word not in stop_words]
    return sorted(sorted(words, key=lambda word: (-counts[word], word))[:MAX_VOCABULARY])


def _fit_target(
    posts: Sequence[Example], vocabulary: list[str], classes: int, num_topics: int, seed: int
) -> tuple[Tensor, Tensor]:
    """The target's exp(E[log beta]), [words, topics], and its posts' left-one-out shares."""
    index = {word: row for row, word in enumerate(vocabulary)}
    bags = [bag_of_words(post.text, index) for post in posts]
    by_class = [[bag for bag, post in zip(bags, posts, strict=True) if post.label == label] for label in range(classes)]
    fitted = torch.stack([_class_topics(each, vocabulary, num_topics, seed) for each in by_class])
    labels, prior = torch.tensor([post.label for post in posts]), 1 / num_topics

    def assignments() -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Words, counts, and each word's count divided among its own class's topics, [texts, words, topics]."""
        start = 0
        for words, counts in padded_bags(bags):
            own, start = labels[start : start + len(words), None], start + len(words)
            assigned = infer(fitted[own, words], counts, prior)[1]
            yield words, counts, (one_hot(own, classes)[..., None] * assigned[:, :, None]).flatten(2)

    # One last E-step of our own makes the totals an exact sum over posts, from which one can be taken out.
    totals, users = (
        torch.zeros(len(vocabulary), classes * num_topics, dtype=torch.float64),
        torch.zeros(classes * num_topics),
    )
    for words, _, assigned in assignments():
        totals.index_add_(0, words.flatten(), assigned.flatten(0, 1))
        users += (assigned.sum(1) >= 0.5).sum(0)
    kept = users >= MIN_POSTS
    totals *= kept

    def expected(word_totals: Tensor, topic_totals: Tensor) -> Tensor:
        return ((prior + word_totals).digamma() - (prior * len(vocabulary) + topic_totals).digamma()).exp()

    held_out = []
    for words, counts, assigned in assignments():
        own = assigned * kept
        beta = expected(totals[words] - own, totals.sum(0) - own.sum(1, keepdim=True))
        held_out.append(infer(beta, counts, prior)[0])
    return expected(totals, totals.sum(0)), torch.cat(held_out)


def _class_topics(bags: Sequence[Counter[int]], vocabulary: list[str], num_topics: int, seed: int) -> Tensor:
    """exp(E[log beta]), [words, H], by online variational Bayes (Hoffman et al., 2010)."""
    corpus, seed = [sorted(bag.items()) for bag in bags if bag], seed % 2**32
    if len(corpus) < MIN_POSTS:
        return torch.ones(len(vocabulary), num_topics, dtype=torch.float64)
    if sys.version_info < (3, 14):
        from gensim.models import LdaModel

        lda = LdaModel(corpus, num_topics, dict(enumerate(vocabulary)), passes=10, eval_every=None, random_state=seed)
        return torch.from_numpy(lda.expElogbeta.T).double()
    # gensim cannot be installed from Python 3.14 on. scikit-learn has the same algorithm and priors.
    rows, words, counts = zip(*((row, *each) for row, bag in enumerate(corpus) for each in bag), strict=True)
    matrix = csr_array((counts, (rows, words)), (len(corpus), len(vocabulary)))
    return torch.from_numpy(
        LatentDirichletAllocation(num_topics, random_state=seed).fit(matrix).exp_dirichlet_component_.T
    )
