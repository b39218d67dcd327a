"""The test tables: the general models, and training on all rows, on few, and on other classes. Run it again to resume.

The row for plain fine-tuning appears once training_speed.py has run.
"""

from collections.abc import Callable
from fnmatch import fnmatch
from typing import Any

import corpora
import numpy as np
from systems import CURVE, DRAWS, SYSTEMS, UNTRAINED, Runs

from cosd_hf.metrics.baselines import majority_labels, ngram_labels, score_labels

SEEDS = ["cosd-semeval", "semeval-seed-1", "semeval-seed-2"]
MODELS = [*UNTRAINED, *SYSTEMS]
PLAIN = "plain-fine-tuning"


def summed_up(values: list[float]) -> str:
    """In points; several runs give their mean and standard deviation."""
    points = 100 * np.array(values)
    return f"{points.mean():.1f}" + (f" ± {points.std(ddof=1):.1f}" if len(points) > 1 else "")


def micro_and_macro(scores: list[dict[str, Any]]) -> list[str]:
    return [summed_up([each[kind] for each in scores]) for kind in ("micro_f_avg", "macro_f_avg")]


def calibration_of(scores: list[dict[str, Any]]) -> str:
    errors = [each["calibration_error"] for each in scores if "calibration_error" in each]
    return f"{np.mean(errors):.3f}" if errors else ""


def scores_of(runs: Runs, systems: dict[str, list[str]], test: str) -> dict[str, list[dict[str, Any]]]:
    wanted = [*MODELS, PLAIN] if runs.path(PLAIN, test).exists() else MODELS
    scores = {label: [runs.scores(name, test) for name in names if name in wanted] for label, names in systems.items()}
    return {label: own for label, own in scores.items() if own}


def by_target(runs: Runs, test: str, trained_like: str, systems: dict[str, list[str]]) -> None:
    training, asked = runs.training_rows(trained_like), runs.test_rows(test)
    baselines = {"Majority class": majority_labels, "N-gram SVM": ngram_labels}
    scores = {label: [score_labels(labels(training, asked), asked)] for label, labels in baselines.items()}
    scores |= scores_of(runs, systems, test)
    targets, table = sorted(scores["Majority class"][0]["per_target"]), []
    for label, own in scores.items():
        each_target = [100 * np.mean([each["per_target"][target] for each in own]) for target in targets]
        table.append([label, *each_target, *micro_and_macro(own), calibration_of(own)])
    corpora.print_table(["System", *map(corpora.initials, targets), "Micro", "Macro", "ECE"], table)


def semeval(runs: Runs) -> None:
    systems = {
        "Large NLI encoder alone": ["large-nli"],
        "Default, untrained": ["default"],
        "Plain fine-tuning": [PLAIN],
        "`paper`": ["semeval-paper"],
        "`default`": SEEDS,
        "`--from fast`": ["semeval-fast"],
        "`accurate`": ["semeval-accurate"],
    }
    by_target(runs, "task-a", "cosd-semeval", systems)


def ukp(runs: Runs) -> None:
    systems = {"Default, untrained": ["default"], "`default`, 1,500 rows": ["ukp-teacher"], "`default`": ["cosd-ukp"]}
    by_target(runs, "ukp-test", "cosd-ukp", systems)


def curve(runs: Runs) -> None:
    drawn = {str(rows): [f"semeval-{rows}-draw-{draw}" for draw in DRAWS] for rows in CURVE}
    scores = scores_of(runs, {"0": ["default"], **drawn, "all": SEEDS}, "task-a")
    table = [[rows, *micro_and_macro(own), calibration_of(own)] for rows, own in scores.items()]
    corpora.print_table(["Rows a target", "Micro", "Macro", "ECE"], table)


def untrained(runs: Runs, *tests: str) -> None:
    table = []
    for name in filter(UNTRAINED.get, MODELS):
        scores = [runs.scores(name, test) for test in tests]
        mean = 100 * np.mean([each["micro_f_avg"] for each in scores])
        errors = " ".join(f"{each['calibration_error']:.3f}" for each in scores)
        table.append([name, *map(corpora.micro_macro, scores), mean, errors])
    corpora.print_table(["Model", *tests, "Mean of micro", "ECE"], table)


def general(runs: Runs) -> None:
    untrained(runs, "task-a", "task-b", "ukp-test", "vast")


def languages(runs: Runs) -> None:
    untrained(runs, "wahlomat", "cstance", "mawqif")


def subjects(runs: Runs) -> None:
    groups = {
        "SemEval A, seen": (["task-a"], lambda row: row.target not in LEFT_OUT),
        "Clinton and Trump": (["task-a", "task-b"], lambda row: row.target in LEFT_OUT),
        "UKP, seen": (["ukp-test"], lambda row: row.target not in LEFT_OUT),
        "Cloning and uniforms": (["ukp-test"], lambda row: row.target in LEFT_OUT),
    }
    table = [
        [name, *(100 * runs.scores(name, *tests, keep=keep)["micro_f_avg"] for tests, keep in groups.values())]
        for name in filter(UNTRAINED.get, MODELS)
    ]
    corpora.print_table(["Model", *groups], table)


def classes(runs: Runs) -> None:
    scores = runs.scores("fnc1", "fnc1")
    each_class = {name: 100 * own["f1"] for name, own in scores["per_class"].items()}
    corpora.print_table(["Macro F1", *each_class], [[100 * scores["macro_f1"], *each_class.values()]])


LEFT_OUT = ("Hillary Clinton", "Donald Trump", "cloning", "school uniforms")  # Of the general models' posts.
TABLES: dict[str, Callable[[Runs], None]] = {
    table.__name__: table for table in (general, languages, subjects, semeval, ukp, curve, classes)
}


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--models", nargs="+", default=["*"], help=f"names or patterns, of {', '.join(MODELS)}")
    parser.add_argument("--sample", type=int, metavar="N", help="rows of each test set other than SemEval's")
    options = parser.parse_args()
    MODELS[:] = [name for name in MODELS if any(fnmatch(name, each) for each in options.models)]
    for name in options.tables:
        TABLES[name](Runs(options.data, options.runs, options.sample))


if __name__ == "__main__":
    main()
