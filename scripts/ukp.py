"""A researcher's way through UKP: train on 1,500 coded sentences, distil on the others, and score them on test."""

from typing import Any

import corpora
import numpy as np

import cosd_hf
from cosd_hf.loading import load_pipeline
from cosd_hf.metrics.baselines import score_labels
from cosd_hf.metrics.uncertainty import calibration
from cosd_hf.reports.predictions import probabilities_from

CODED = 1500
STUDENTS: dict[str, dict[str, Any]] = {
    "ukp-student": {},
    "ukp-minilm-student": {"encoder": "sentence-transformers/all-MiniLM-L6-v2", "epochs": 3},
}


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--split", choices=("val", "test"), default="test", help="choose settings on val only")
    options = parser.parse_args()
    rows = corpora.as_rows(corpora.shuffled(corpora.read(options.data, corpora.UKP["train"])))
    teacher = options.runs / "ukp-teacher"
    if not teacher.exists():
        print(cosd_hf.train(rows[:CODED], teacher).summary)
    uncoded = [{"text": row["text"], "target": row["target"]} for row in rows[CODED:]]
    for name, settings in STUDENTS.items():
        if not (options.runs / name).exists():
            print(cosd_hf.distill(teacher, uncoded, options.runs / name, **settings).summary)
    test, table = corpora.read(options.data, corpora.UKP[options.split]), []
    for folder in (teacher, *(options.runs / name for name in STUDENTS)):
        path = options.runs / f"{folder.name}-{options.split}.npy"
        if not path.exists():
            np.save(path, probabilities_from(load_pipeline(folder), test))
        probabilities = np.load(path)
        error = calibration(probabilities.max(1), probabilities.argmax(1) == [each.label for each in test])["error"]
        table.append([folder.name, corpora.micro_macro(score_labels(probabilities.argmax(1), test)), f"{error:.3f}"])
    corpora.print_table(["Model", f"F_avg on {options.split}", "Calibration error"], table)


if __name__ == "__main__":
    main()
