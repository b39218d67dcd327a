"""Whether the rows of `cosd sample --strategy informative` teach a model more than random ones. Run it again to resume.

A corpus's training rows stand in for uncoded posts, and their labels for a coder. Each round predicts them, chooses
some, and trains from the start on all that are coded by then. Scores are micro F_avg.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import corpora
import numpy as np

import cosd_hf
from cosd_hf.data.examples import Example
from cosd_hf.data.splits import split_off
from cosd_hf.loading import load_predictor
from cosd_hf.metrics.baselines import score_labels
from cosd_hf.reports.answers import probabilities_from
from cosd_hf.reports.informative import choose_informative

POOL, SEMEVAL_HELD_OUT = 5000, 900
FILES = {
    "semeval": {"train": corpora.SEMEVAL_TRAIN, "test": [corpora.SEMEVAL_TEST]},
    "ukp": {"train": [corpora.UKP["train"]], "validation": [corpora.UKP["val"]], "test": [corpora.UKP["test"]]},
    "mtcsd": {"train": ["mtcsd/train.csv"], "validation": ["mtcsd/val.csv"], "test": ["mtcsd/test.csv"]},
}


class Strategy(NamedTuple):
    """The rows coded in each round, and the keywords of `choose_informative`; `None` draws at random."""

    rounds: tuple[int, ...]
    choice: dict[str, Any] | None = None


CANDIDATES = {
    "doubtful": {"by_class": False, "chance": 0.0},
    "balanced": {"by_class": True, "chance": 0.0},
    "drawn": {"by_class": True, "chance": 1.0},
}
STRATEGIES = {
    "untrained": Strategy(()),
    "random-200": Strategy((200,)),
    "random-400": Strategy((400,)),
    **{f"{name}-200": Strategy((200,), choice) for name, choice in CANDIDATES.items()},
    **{f"{name}-2x100": Strategy((100, 100), choice) for name, choice in CANDIDATES.items()},
}


@cache
def rows_of(data: Path, corpus: str, split: str) -> tuple[list[Example], list[Example]]:
    """The rows to choose from, and those to score. SemEval has no validation rows, so it gives up training rows."""
    training = corpora.read(data, *FILES[corpus]["train"])
    if split not in FILES[corpus]:
        return split_off(training, SEMEVAL_HELD_OUT, seed=0)
    return training, corpora.read(data, *FILES[corpus][split])


def simulate(pool: list[Example], asked: list[Example], strategy: Strategy, seed: int, start: str) -> float:
    """One run of the loop. Each seed has a random four fifths of the pool, so that its choice is its own."""
    pool, coded, model = corpora.shuffled(pool, seed)[: min(POOL, len(pool) * 4 // 5)], [], start
    for size in strategy.rounds:
        chosen = range(size)
        if strategy.choice is not None:
            probabilities = probabilities_from(load_predictor(model), pool)
            posts, known = ([(each.text, each.target) for each in rows] for rows in (pool, coded))
            chosen = choose_informative(posts, probabilities, size, seed, known, **strategy.choice)
        coded += [pool[row] for row in chosen]
        pool = [each for row, each in enumerate(pool) if row not in chosen]
        model = cosd_hf.train(corpora.as_rows(coded), start=start, seed=seed)
    return score_labels(probabilities_from(load_predictor(model), asked).argmax(1).tolist(), asked)["micro_f_avg"]


def score_of(
    data: Path, runs: Path, corpus: str, seed: int, strategy: str, start: str = "fast", split: str = "validation"
) -> float:
    """In points. Each run is kept in a file of its own, so different ones can go side by side."""
    path = runs / "sampling" / f"{Path(start).name} {corpus} {split} {strategy} {seed}.npy"
    return 100 * float(
        corpora.kept(path, lambda: simulate(*rows_of(data, corpus, split), STRATEGIES[strategy], seed, start))
    )


def summed_up(points: np.ndarray, sign: str = "") -> str:
    """The mean, with its standard error if there are several seeds."""
    error = f" ± {points.std(ddof=1) / len(points) ** 0.5:.1f}" if len(points) > 1 else ""
    return f"{points.mean():{sign}.1f}{error}"


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--corpus", nargs="+", choices=FILES, default=list(FILES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2, 3, 4])
    parser.add_argument("--strategies", nargs="+", choices=STRATEGIES, default=list(STRATEGIES))
    parser.add_argument("--start", default="fast", help="default, fast or a model's folder")
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    options = parser.parse_args()

    def scores(corpus: str, strategy: str) -> np.ndarray:
        where, how = (options.data, options.runs, corpus), (strategy, options.start, options.split)
        return np.array([score_of(*where, seed, *how) for seed in options.seeds])

    table = []
    for strategy in options.strategies:
        own = [scores(corpus, strategy) for corpus in options.corpus]
        gain = np.mean(own, 0) - np.mean([scores(corpus, "random-200") for corpus in options.corpus], 0)
        table.append([strategy, *map(summed_up, own), summed_up(gain, "+")])
    corpora.print_table(["Rows coded", *options.corpus, "Mean gain on random-200"], table)


if __name__ == "__main__":
    main()
