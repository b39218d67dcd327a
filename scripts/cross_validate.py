"""Ways to fine-tune, compared by two-fold cross-validation on SemEval's and UKP's training rows. Run again to resume.

Defaults are chosen here. Only the semantic score is trained, and no test row is read.
"""

import re
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import corpora
import numpy as np
import torch

from cosd_hf import CoSDForStanceDetection
from cosd_hf.data.examples import Example
from cosd_hf.data.splits import split_off
from cosd_hf.loading import load_pipeline
from cosd_hf.metrics.scores import f_avg
from cosd_hf.models.configuration_stance import DEFAULT_ENCODER, ZERO_SHOT_HYPOTHESES
from cosd_hf.training.arguments import RunArguments
from cosd_hf.training.coded import labels_of, prepare
from cosd_hf.training.fine_tuning import (
    HYPOTHESES,
    FineTuning,
    averaged_with_start,
    epochs_for,
    start_label_nodes_from_nli,
)
from cosd_hf.training.objective import Phase, group
from cosd_hf.training.trainer import Trainer

FOLD = 800
STEPS = 100  # Half of the recipe's, to afford more candidates.
CORPORA = {"SemEval": corpora.SEMEVAL_TRAIN, "UKP": [corpora.UKP["train"]]}

# What a user might write in place of a target's name. These are model-written.
DESCRIPTIONS = {
    "Atheism": "atheism, the view that there is no god",
    "Climate Change is a Real Concern": "treating climate change as a real concern",
    "Feminist Movement": "feminism and women's rights",
    "Hillary Clinton": "Hillary Clinton for president",
    "Legalization of Abortion": "a woman's right to a legal abortion",
    "abortion": "a woman's right to a legal abortion",
    "cloning": "cloning humans or animals",
    "death penalty": "the death penalty for serious crimes",
    "gun control": "stricter gun control laws",
    "marijuana legalization": "making marijuana legal",
    "minimum wage": "having or raising a minimum wage",
    "nuclear energy": "using nuclear energy",
    "school uniforms": "requiring school uniforms",
}


@dataclass
class Candidate:
    encoder: str = DEFAULT_ENCODER
    pooling: str = "nli"
    hypotheses: tuple[str, ...] = HYPOTHESES[:1]
    rate: float = 4e-5
    layer_decay: float = 1.0
    balance: bool = False
    averaged: bool = False
    reword: Callable[[Example], Example] = lambda example: example
    swap: bool = False


def split_hashtags(example: Example) -> Example:
    def split(tag: re.Match[str]) -> str:
        return re.sub(r"(?<=[a-z])(?=[A-Z\d])|_", " ", tag[0])

    return example._replace(text=re.sub(r"#\w+", split, example.text))


def describe_target(example: Example) -> Example:
    return example._replace(target=DESCRIPTIONS[example.target])


def with_verb(example: Example, opposite: bool = False) -> Example:
    """For the hypothesis "I {target}.". Who is in favor of supporting a thing is against opposing it."""
    if opposite:
        return example._replace(target=f"oppose {example.target}", label=(1, 0, 2)[example.label])
    return example._replace(target=f"support {example.target}")


CANDIDATES = {
    "base": Candidate(),
    "zero-shot": None,
    "token mean": Candidate(pooling="nli+mean"),
    "two hypotheses": Candidate(hypotheses=HYPOTHESES),
    "longer wording": Candidate(hypotheses=ZERO_SHOT_HYPOTHESES[:1]),
    "three-way NLI": Candidate(encoder="MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"),
    "double rate": Candidate(rate=8e-5),
    "layer-wise rates": Candidate(rate=1.2e-4, layer_decay=0.85),
    "class balance": Candidate(balance=True),
    "split hashtags": Candidate(reword=split_hashtags),
    "described targets": Candidate(reword=describe_target),
    "opposite in training": Candidate(hypotheses=("I {target}.",), swap=True),
    "zero-shot's two": Candidate(hypotheses=ZERO_SHOT_HYPOTHESES),
    "zero-shot's two, averaged": Candidate(hypotheses=ZERO_SHOT_HYPOTHESES, averaged=True),
    "double rate, averaged": Candidate(rate=8e-5, averaged=True),
    "large encoder": Candidate(encoder="MoritzLaurer/deberta-v3-large-zeroshot-v2.0", rate=3e-5),
}


class Variation(FineTuning):
    candidate: Candidate

    def phases(self) -> list[Phase]:
        (phase,), depth = super().phases(), self.model.config.encoder_config.num_hidden_layers
        groups = phase.groups[1:]
        for name, weight in self.model.encoder.named_parameters():
            below_top = depth - 1 - int(layer[1]) if (layer := re.search(r"layer\.(\d+)\.", name)) else 0
            if weight.requires_grad:
                groups.append(group([weight], self.candidate.rate * self.candidate.layer_decay**below_top, 0.01))
        return [Phase(phase.name, groups)]

    def forward(self, rows: np.ndarray, batch: np.ndarray, phase: str) -> torch.Tensor:
        logits = self.model.semantic_score(self.model.encode(**self.inputs.batch(rows, self.model.device)))
        weights = 1 / self.labels.bincount() if self.candidate.balance else None
        return torch.nn.functional.cross_entropy(logits, self.labels[rows], weights)


def logits_of(candidate: Candidate | None, training: list[Example], asked: list[Example]) -> np.ndarray:
    epochs = epochs_for(len(training), 16, STEPS)
    arguments = RunArguments(epochs=epochs, batch_size=16, learning_rate=candidate and candidate.rate)
    trainer = Trainer(arguments, progress=False)
    if candidate is None:
        model = load_pipeline().model
    else:
        training, asked = ([candidate.reword(each) for each in rows] for rows in (training, asked))
        if candidate.swap:
            training = [with_verb(each, opposite=row % 2 == 1) for row, each in enumerate(training)]
            asked = [with_verb(each) for each in asked]
        torch.manual_seed(0)
        model = CoSDForStanceDetection.from_encoder(
            candidate.encoder, candidate.pooling, hypotheses=candidate.hypotheses
        ).to(trainer.device)
        start_label_nodes_from_nli(model)
        labels = labels_of(training, trainer.device)
        variation = Variation(model, prepare(model, training), labels, arguments, lambda: None, frozen_share=1 / 3)
        variation.candidate = candidate
        with averaged_with_start(model) if candidate.averaged else nullcontext():
            trainer.fit(variation)
    return trainer.map_rows(prepare(model, asked), lambda **batch: model(**batch).logits, "", exact=False).cpu().numpy()


def resampled_f_avg(labels: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Micro F_avg of the rows, then of 2,000 redraws that are the same for every candidate."""
    draws = np.random.default_rng(0).integers(len(labels), size=(2000, len(labels)))
    cells = 3 * labels + logits.argmax(1)
    return 100 * f_avg(np.array([np.bincount(each, minlength=9) for each in [cells, *cells[draws]]]).reshape(-1, 3, 3))


def cross_validated(name: str, corpus: str, rows: int, data: Path, folder: Path) -> np.ndarray:
    pool = corpora.shuffled(corpora.read(data, *CORPORA[corpus]))[: 2 * FOLD]
    folds = [corpora.shuffled(fold) for fold in split_off(pool, FOLD, seed=0)]
    logits = []
    for index, (training, asked) in enumerate((folds, folds[::-1])):
        path = folder / f"{name} {corpus} {rows if CANDIDATES[name] else 0} {index}.npy"
        logits.append(corpora.kept(path, logits_of, CANDIDATES[name], training[:rows], asked))
    return resampled_f_avg(np.array([each.label for each in folds[1] + folds[0]]), np.concatenate(logits))


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--rows", type=int, default=FOLD, help="training rows of a fold")
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--candidates", nargs="+", choices=CANDIDATES, default=list(CANDIDATES), metavar="NAME")
    options = parser.parse_args()
    table: list[list[Any]] = []
    for name in options.candidates:
        own, base = (
            np.array([cross_validated(n, c, options.rows, options.data, options.runs / "cv") for c in options.corpora])
            for n in (name, "base")
        )
        gain = (own - base).mean(0)
        low, high = np.quantile(gain[1:], [0.025, 0.975])
        table.append([name, *own[:, 0], f"{gain[0]:+.1f} ({low:+.1f} to {high:+.1f})"])
    corpora.print_table(["Candidate", *options.corpora, "Mean gain over base (95% paired interval)"], table)


if __name__ == "__main__":
    main()
