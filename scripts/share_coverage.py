"""How often the 95% intervals of `cosd shares` hold the truth, on real test predictions.

Each resample is one period: a target's rows redrawn to new class shares, 5,000 of them, of which some are coded.
"""

import corpora
import numpy as np
from systems import Runs

from cosd_hf.metrics.baselines import rows_by_target
from cosd_hf.metrics.corrected_shares import coded_only, corrected

RESAMPLES, POPULATION = 2000, 5000


def main() -> None:
    options = corpora.parser(__doc__).parse_args()
    runs, random, table = Runs(options.data, options.runs), np.random.default_rng(0), []
    for corpus, name, test in (("SemEval", "cosd-semeval", "task-a"), ("UKP", "ukp-teacher", "ukp-test")):
        examples, probabilities = runs.test_rows(test), runs.probabilities(name, test)
        labels, targets = np.array([e.label for e in examples]), list(map(np.array, rows_by_target(examples).values()))
        for coded in (10, 30, 100, 300):
            covered, widths, raw_errors = [], [], []
            for index in range(RESAMPLES):
                own = targets[index % len(targets)]
                chances = (random.dirichlet([2, 2, 2]) / np.bincount(labels[own]))[labels[own]]
                rows = random.choice(own, POPULATION, p=chances / chances.sum())
                truth, sample = np.bincount(labels[rows], minlength=3) / POPULATION, rows[:coded]
                ours = corrected(labels[sample], probabilities[sample], probabilities[rows].mean(0), POPULATION)
                covered.append((ours.low <= truth) & (truth <= ours.high))
                widths.append(
                    [(each.high - each.low).mean() for each in (ours, coded_only(labels[sample], POPULATION))]
                )
                raw_errors.append(np.abs(np.bincount(probabilities[rows].argmax(1), minlength=3) / POPULATION - truth))
            coverage = " / ".join(f"{100 * each:.1f}" for each in np.mean(covered, 0))
            table.append([corpus, coded, coverage, *(100 * np.mean(widths, 0)), 100 * np.mean(raw_errors)])
    header = ["Corpus", "Coded rows", "Coverage % (favor / against / none)", "Width", "Coded only", "Raw count's error"]
    corpora.print_table(header, table)


if __name__ == "__main__":
    main()
