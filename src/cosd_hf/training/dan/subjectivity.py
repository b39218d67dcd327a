"""Silver labels: has a post any subjective content, and has it any objective? It can have both, or neither."""

import json
import random
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from ...data.examples import Example
from ...data.text_files import TextFile
from ...models.errors import StanceError

MAX_SENTENCES = 500  # Of each kind; each costs as much as a post.
BITS = {"subjective": 1, "objective": 2}  # Of a sentence's label.


def read_corpus(paths: Sequence[str | Path] | None, target: str, seed: int) -> list[Example]:
    """Sentences of the two kinds, from two files or our own few; some pairs of them, joined; and some of neither."""
    built_in = json.loads(files(__package__).joinpath("subjectivity.json").read_text("utf-8"))
    if paths is None:
        kinds = [built_in[kind] for kind in BITS]
    elif isinstance(paths, str | Path) or len(paths) != 2:
        raise StanceError("--subjectivity takes two files: subjective sentences, then objective ones, one a line.")
    else:
        kinds = [_sentences(Path(path).expanduser(), seed) for path in paths]
    pairs = list(zip(*kinds, strict=False))[::2]
    both = [" ".join(pair[:: 1 if index % 2 else -1]) for index, pair in enumerate(pairs)]
    by_label = [built_in["neither"], *kinds, both]
    return [Example(text, target, label) for label, texts in enumerate(by_label) for text in texts]


def _sentences(path: Path, seed: int) -> list[str]:
    lines = [line.strip() for line in TextFile.at(path).lines() if line.strip()]
    if len(lines) < 5:
        raise StanceError(f"{path} has {len(lines)} sentences. Give at least 5, one a line.")
    return random.Random(seed).sample(lines, min(len(lines), MAX_SENTENCES))


def silver_labels(corpus: Sequence[Example], corpus_features: Tensor, features: Tensor) -> dict[str, Tensor]:
    """For each kind of content, a classifier's probability that each row has some."""
    known, asked = (each.cpu().double().numpy() for each in (corpus_features, features))
    labels, silver = np.array([each.label for each in corpus]), {}
    for kind, bit in BITS.items():
        classifier = make_pipeline(StandardScaler(), LogisticRegression(alpha=10, max_iter=1000))
        silver[kind] = classifier.fit(known, labels & bit > 0).predict_proba(asked)[:, 1]
    return {kind: torch.from_numpy(each).float().to(features.device) for kind, each in silver.items()}
