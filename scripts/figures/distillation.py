"""A researcher's way through UKP: train on 1,500 coded sentences, distil on the others, and score both."""

from typing import Any

import corpora
from systems import UKP_CODED, Runs

import cosd_hf

STUDENTS: dict[str, dict[str, Any]] = {
    "ukp-student": {},
    "ukp-minilm-student": {"encoder": "sentence-transformers/all-MiniLM-L6-v2", "epochs": 3},
}


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--split", choices=("val", "test"), default="test", help="choose settings on val only")
    parser.add_argument("--students", nargs="+", choices=STUDENTS, default=list(STUDENTS))
    options = parser.parse_args()
    runs = Runs(options.data, options.runs)
    others = corpora.shuffled(corpora.read(options.data, corpora.UKP["train"]))[UKP_CODED:]
    uncoded = [{"text": each.text, "target": each.target} for each in others]
    for name in options.students:
        if not (options.runs / name).exists():
            print(cosd_hf.distill(runs.model("ukp-teacher"), uncoded, options.runs / name, **STUDENTS[name]).summary)
    scores = {name: runs.scores(name, f"ukp-{options.split}") for name in ("ukp-teacher", *options.students)}
    table = [[name, corpora.micro_macro(each), f"{each['calibration_error']:.3f}"] for name, each in scores.items()]
    corpora.print_table(["Model", f"F_avg on {options.split}", "Calibration error"], table)


if __name__ == "__main__":
    main()
