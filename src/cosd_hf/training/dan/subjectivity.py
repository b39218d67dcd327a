"""Silver subjectivity labels, from a classifier on the encoder's features. It needs no download."""

import json
import random
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from torch import Tensor

from ...data.examples import Example
from ...data.text_files import TextFile
from ...models.errors import StanceError

MAX_SENTENCES = 500  # Of each kind; each costs as much as a post.


def read_corpus(paths: Sequence[str | Path] | None, target: str, seed: int) -> list[Example]:
    """Subjective sentences (label 1) and objective ones (0), from two files with one a line, or our own few."""
    if paths is None:
        built_in = json.loads(files(__package__).joinpath("subjectivity.json").read_text("utf-8"))
        kinds = [built_in["subjective"], built_in["objective"]]
    elif isinstance(paths, str | Path) or len(paths) != 2:
        raise StanceError("--subjectivity takes two files: subjective sentences, then objective ones, one a line.")
    else:
        kinds = [_sentences(Path(path).expanduser(), seed) for path in paths]
    return [Example(text, target, label) for label, texts in zip((1, 0), kinds, strict=True) for text in texts]


def _sentences(path: Path, seed: int) -> list[str]:
    lines = [line.strip() for line in TextFile.at(path).lines() if line.strip()]
    if len(lines) < 5:
        raise StanceError(f"{path} has {len(lines)} sentences. Give at least 5, one a line.")
    return random.Random(seed).sample(lines, min(len(lines), MAX_SENTENCES))


def silver_labels(corpus: Sequence[Example], corpus_features: Tensor, features: Tensor) -> Tensor:
    """1 for the more subjective half of the rows. A corpus's own threshold would not carry over to another genre."""
    known, asked = (scale(each.flatten(1).cpu().double().numpy()) for each in (corpus_features, features))
    classifier = LogisticRegression(alpha=100, max_iter=1000).fit(known, [each.label for each in corpus])
    scores = torch.from_numpy(classifier.decision_function(asked))
    return (scores > scores.median()).float().to(features.device)
