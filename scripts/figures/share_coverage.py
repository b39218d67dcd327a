"""How often the 95% intervals of `cosd shares` hold the truth, on real predictions.

Each resample is one period: a target's rows redrawn to new class shares, 5,000 of them, of which some are coded.
For --unit-column they are dealt to made-up authors, who each lean one way; the prolific ones lean differently.
"""

from collections.abc import Iterator

import corpora
import numpy as np
from systems import TESTS, Runs

from cosd_hf.metrics.baselines import rows_by_target
from cosd_hf.metrics.corrected_shares import Estimate, Units, coded_only, corrected

RESAMPLES, POPULATION, CODED = 2000, 5000, (10, 30, 100, 300)
PROLIFIC, MOST_POSTS = 10, 500
Period = tuple[np.ndarray, np.ndarray, np.ndarray]  # Labels, probabilities and authors.
COLUMNS = ["Coded rows", "Coverage % (favor / against / none)", "Width", "Coded only", "Raw count's error"]


def redrawn(labels: np.ndarray, own: np.ndarray, random: np.random.Generator) -> np.ndarray:
    chances = (random.dirichlet([2, 2, 2]) / np.bincount(labels[own]))[labels[own]]
    return random.choice(own, POPULATION, p=chances / chances.sum())


def dealt(labels: np.ndarray, own: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rows and their authors. Four in five of an author's posts take that author's side."""
    posts = random.zipf(2, POPULATION).clip(max=MOST_POSTS)
    authors = np.repeat(np.arange(POPULATION), posts)[:POPULATION]
    usual, loud, stray = (random.choice(3, POPULATION, p=random.dirichlet([2, 2, 2])) for _ in range(3))
    wanted = np.where(random.random(POPULATION) < 0.8, np.where(posts >= PROLIFIC, loud, usual)[authors], stray)
    return np.choose(wanted, [random.choice(own[labels[own] == label], POPULATION) for label in range(3)]), authors


def periods(runs: Runs, model: str, test: str, has_authors: bool, random: np.random.Generator) -> Iterator[Period]:
    examples, probabilities = runs.test_rows(test), runs.probabilities(model, test)
    labels, targets = np.array([e.label for e in examples]), list(map(np.array, rows_by_target(examples).values()))
    for index in range(RESAMPLES):
        own = targets[index % len(targets)]
        rows, authors = (
            dealt(labels, own, random) if has_authors else (redrawn(labels, own, random), np.arange(POPULATION))
        )
        yield labels[rows], probabilities[rows], authors


def estimates(period: Period, sample: np.ndarray) -> tuple[Estimate, Estimate]:
    labels, probabilities, authors = period
    weights = 1 / np.bincount(authors)[authors]
    units, mean = Units(authors[sample], weights[sample]), np.average(probabilities, 0, weights)
    ours = corrected(labels[sample], probabilities[sample], mean, weights.sum(), units)
    return ours, coded_only(labels[sample], weights.sum(), units=units)


def measured(period: Period, sample: np.ndarray) -> list[float]:
    """Whether each class's interval holds the truth, the two widths, and the raw count's error."""
    labels, probabilities, authors = period
    weights = 1 / np.bincount(authors)[authors]
    truth, raw = (np.bincount(each, weights, 3) / weights.sum() for each in (labels, probabilities.argmax(1)))
    ours, plain = estimates(period, sample)
    widths = [(each.high - each.low).mean() for each in (ours, plain)]
    return [*((ours.low <= truth) & (truth <= ours.high)), *widths, np.abs(raw - truth).mean()]


def summed_up(results: list[list[float]]) -> list[object]:
    means = 100 * np.mean(results, 0)
    return [" / ".join(f"{each:.1f}" for each in means[:3]), *means[3:]]


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--model", help="one model for --rows, instead of the SemEval model and the UKP teacher")
    parser.add_argument("--rows", choices=TESTS, default="ukp-val")
    parser.add_argument("--sample", type=int, metavar="N", help="predict only so many of them")
    options = parser.parse_args()
    runs, random = Runs(options.data, options.runs, options.sample), np.random.default_rng(0)
    sources = {"SemEval": ("cosd-semeval", "task-a"), "UKP": ("ukp-teacher", "ukp-test")}
    sources = {options.rows: (options.model, options.rows)} if options.model else sources
    for title, has_authors in (("Posts", False), ("Authors", True)):
        table = []
        for corpus, (model, test) in sources.items():
            for coded in CODED:
                results = [
                    measured(
                        period, random.choice(POPULATION, coded, replace=False) if has_authors else np.arange(coded)
                    )
                    for period in periods(runs, model, test, has_authors, random)
                ]
                table.append([corpus, coded, *summed_up(results)])
        corpora.print_table([title, *COLUMNS], table)


if __name__ == "__main__":
    main()
