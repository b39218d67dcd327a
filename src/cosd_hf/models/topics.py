"""Topic shares (Eq. 1) from stored LDA tensors. gensim fits the topics; its own inference starts at random."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from safetensors.torch import load, save
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from .words import words_of

MAX_WORDS = 512  # Of one text; the encoder reads no further either.
VOCABULARY_FILE = "lda_vocabulary.json"
MATRIX_FILE = "lda.safetensors"


@dataclass
class Topics:
    """The 3H topics of every target: H for favor, then against, then none.

    Attributes:
        vocabularies: For each target, its words and their rows in `weights`.
        weights: [words of all targets, 3H], LDA's exp(E[log beta]).
    """

    vocabularies: list[dict[str, int]]
    weights: Tensor

    def shares(self, texts: Sequence[str], target_ids: Sequence[int], jointly: bool) -> Tensor:
        """[texts, 3H]. Inferred over all topics at once or, as in the paper, for each stance alone and divided by 3."""
        vocabularies = [self.vocabularies[target] if target >= 0 else {} for target in target_ids]
        bags = [bag_of_words(text, vocabulary) for text, vocabulary in zip(texts, vocabularies, strict=True)]
        prior = 3 / self.weights.shape[1]  # gensim's default, 1 / H
        parts = []
        for words, counts in padded_bags(bags):
            beta = self.weights[words].double()
            blocks = [beta] if jointly else beta.chunk(3, dim=2)
            parts.append(torch.cat([infer(block, counts, prior)[0] for block in blocks], dim=1) / len(blocks))
        return torch.cat(parts).float()

    def top_words(self, target_id: int, topic: int, count: int = 6) -> list[str]:
        """Empty for a topic that too few posts used."""
        words, rows = zip(*self.vocabularies[target_id].items(), strict=True)
        weights = self.weights[list(rows), topic]
        return [words[i] for i in weights.argsort(descending=True, stable=True)[:count] if weights[i] > weights.min()]

    def to_files(self) -> dict[str, bytes]:
        words = json.dumps([list(vocabulary) for vocabulary in self.vocabularies], ensure_ascii=False)
        return {VOCABULARY_FILE: words.encode(), MATRIX_FILE: save({"weights": self.weights.contiguous()})}

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> "Topics":
        return cls.from_words(json.loads(files[VOCABULARY_FILE]), load(files[MATRIX_FILE])["weights"])

    @classmethod
    def from_words(cls, words: list[list[str]], weights: Tensor) -> "Topics":
        rows = iter(range(len(weights)))
        return cls([{word: next(rows) for word in each} for each in words], weights)


def bag_of_words(text: str, vocabulary: dict[str, int]) -> Counter[int]:
    words = words_of(text[: MAX_WORDS * 32])[:MAX_WORDS] if vocabulary else []
    return Counter(vocabulary[word] for word in words if word in vocabulary)


def padded_bags(bags: Sequence[Counter[int]], size: int = 1024) -> Iterator[tuple[Tensor, Tensor]]:
    """Word rows and their counts, both [texts, words], a bounded number of texts at a time."""
    for start in range(0, len(bags), size):
        pairs = [torch.tensor(list(bag.items()) or [(0, 0)]) for bag in bags[start : start + size]]
        padded = pad_sequence(pairs, batch_first=True)
        yield padded[..., 0], padded[..., 1].double()


def infer(beta: Tensor, counts: Tensor, prior: float) -> tuple[Tensor, Tensor]:
    """LDA's variational E-step from a fixed start. Each text stops on its own, so its batch cannot affect it.

    Takes beta [texts, words, topics] and counts [texts, words]. Returns the shares [texts, topics] and how each
    word's count divides among the topics [texts, words, topics].
    """
    gamma = beta.new_ones(len(beta), 1, beta.shape[2])
    live = torch.ones(len(beta), 1, 1, dtype=torch.bool)
    for _ in range(50):
        theta = gamma.digamma().exp()  # Its normaliser cancels in the next line.
        updated = prior + theta * ((counts[..., None] / (beta @ theta.mT + 1e-100)).mT @ beta)
        change = (updated - gamma).abs().mean(2, keepdim=True)
        gamma = torch.where(live, updated, gamma)
        live &= change >= 1e-3
        if not live.any():
            break
    assigned = beta * gamma.digamma().exp()
    assigned *= counts[..., None] / (assigned.sum(2, keepdim=True) + 1e-100)
    return (gamma / gamma.sum(2, keepdim=True))[:, 0], assigned
