"""The test tables: SemEval and UKP by target, the learning curve and unseen targets. Run it again to resume.

The row for plain fine-tuning appears once benchmark_training.py has run.
"""

from collections.abc import Callable
from typing import Any

import corpora
import numpy as np
from systems import CURVE, DRAWS, Runs

from cosd_hf.metrics.baselines import majority_labels, ngram_labels, score_labels

SEEDS = ["cosd-semeval", "semeval-seed-1", "semeval-seed-2"]
PLAIN = "plain-fine-tuning"


def summed_up(values: list[float]) -> str:
    """In points; several runs give their mean and standard deviation."""
    points = 100 * np.array(values)
    return f"{points.mean():.1f}" + (f" ± {points.std(ddof=1):.1f}" if len(points) > 1 else "")


def micro_and_macro(scores: list[dict[str, Any]]) -> list[str]:
    return [summed_up([each[kind] for each in scores]) for kind in ("micro_f_avg", "macro_f_avg")]


def scores_of(runs: Runs, systems: dict[str, list[str]], test: str) -> dict[str, list[dict[str, Any]]]:
    return {
        label: [runs.scores(name, test) for name in names]
        for label, names in systems.items()
        if names != [PLAIN] or runs.path(PLAIN, test).exists()
    }


def by_target(runs: Runs, test: str, trained_like: str, systems: dict[str, list[str]]) -> None:
    training, asked = runs.training_rows(trained_like), runs.test_rows(test)
    baselines = {"Majority class": majority_labels, "N-gram SVM": ngram_labels}
    scores = {label: [score_labels(labels(training, asked), asked)] for label, labels in baselines.items()}
    scores |= scores_of(runs, systems, test)
    targets, table = sorted(scores["Majority class"][0]["per_target"]), []
    for label, own in scores.items():
        each_target = [100 * np.mean([each["per_target"][target] for each in own]) for target in targets]
        errors = [each["calibration_error"] for each in own if "calibration_error" in each]
        table.append([label, *each_target, *micro_and_macro(own), f"{np.mean(errors):.3f}" if errors else ""])
    corpora.print_table(["System", *map(corpora.initials, targets), "Micro", "Macro", "ECE"], table)


def semeval(runs: Runs) -> None:
    systems = {"Zero-shot": ["zero-shot"], "Plain fine-tuning": [PLAIN], "`paper`": ["semeval-paper"]}
    by_target(runs, "task-a", "cosd-semeval", {**systems, "`default`": SEEDS, "`accurate`": ["semeval-accurate"]})


def ukp(runs: Runs) -> None:
    sampled = {"`paper`, 1,500 rows": ["ukp-paper"], "`default`, 1,500 rows": ["ukp-teacher"]}
    by_target(runs, "ukp-test", "cosd-ukp", {"Zero-shot": ["zero-shot"], **sampled, "`default`": ["cosd-ukp"]})


def curve(runs: Runs) -> None:
    drawn = {str(rows): [f"semeval-{rows}-draw-{draw}" for draw in DRAWS] for rows in CURVE}
    scores = scores_of(runs, {"0": ["zero-shot"], **drawn, "all": SEEDS}, "task-a")
    corpora.print_table(["Rows a target", "Micro", "Macro"], [[n, *micro_and_macro(s)] for n, s in scores.items()])


def unseen(runs: Runs) -> None:
    systems = {"Zero-shot": ["zero-shot"], "Plain fine-tuning": [PLAIN], "`default`": SEEDS}
    trump = scores_of(runs, {**systems, "`accurate`": ["semeval-accurate"]}, "task-b")
    vast = scores_of(runs, {"Zero-shot": ["zero-shot"], "`default`": SEEDS[:1]}, "vast")
    table = [
        [label, micro_and_macro(own)[0], *(100 * vast[label][0][k] if label in vast else "" for k in VAST_SCORES)]
        for label, own in trump.items()
    ]
    corpora.print_table(["System", "Task B, F_avg", "VAST, F_avg", "VAST, macro F1"], table)


VAST_SCORES = ("micro_f_avg", "macro_f1")
TABLES: dict[str, Callable[[Runs], None]] = {table.__name__: table for table in (semeval, ukp, curve, unseen)}


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    options = parser.parse_args()
    for name in options.tables:
        TABLES[name](Runs(options.data, options.runs))


if __name__ == "__main__":
    main()
