"""How many of float32's labels a model keeps by default, on training or validation rows of three corpora."""

from pathlib import Path

import corpora

from cosd_hf import Predictor
from cosd_hf.loading import load_predictor
from cosd_hf.metrics.baselines import score_labels
from cosd_hf.reports.answers import probabilities_from

FILES = {"SemEval": corpora.SEMEVAL_TRAIN, "UKP": [corpora.UKP["val"]], "MT-CSD": ["mtcsd/val.csv"]}


def compare(data: Path, name: str, sample: int) -> list[list[object]]:
    usual, table = load_predictor(name), []
    for corpus, files in FILES.items():
        rows = corpora.shuffled(corpora.read(data, *files))[:sample]
        exact, rounded = (probabilities_from(each, rows) for each in (Predictor(usual.model, exact=True), usual))
        same, moved = (exact.argmax(1) == rounded.argmax(1)).mean(), abs(exact - rounded).sum(1).mean() / 2
        scores = [score_labels(each.argmax(1).tolist(), rows)["micro_f_avg"] for each in (exact, rounded)]
        table.append([name, usual.arithmetic, corpus, len(rows), *(100 * float(x) for x in (same, moved, *scores))])
    return table


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["default", "fast"])
    parser.add_argument("--sample", type=int, default=1500, metavar="N", help="rows of each corpus")
    options = parser.parse_args()
    header = ["Model", "In", "Corpus", "Rows", "Same label, %", "Probability moved, %", "F_avg, --exact", "F_avg"]
    corpora.print_table(header, [row for name in options.models for row in compare(options.data, name, options.sample)])


if __name__ == "__main__":
    main()
