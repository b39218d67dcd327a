"""How many of float32's labels a model keeps in 8-bit integers, on training or validation rows of three corpora."""

from pathlib import Path

import corpora
import numpy as np
import torch

from cosd_hf.loading import load_predictor
from cosd_hf.metrics.baselines import score_labels
from cosd_hf.models.rounding import in_integers, integer_pass, mark_of

FILES = {"SemEval": corpora.SEMEVAL_TRAIN, "UKP": [corpora.UKP["val"]], "MT-CSD": ["mtcsd/val.csv"]}


@torch.no_grad()
def compare(data: Path, name: str, sample: int) -> list[list[object]]:
    model, table = load_predictor(name).model, []
    model.config.rounding_mark = mark_of(model)
    for corpus, files in FILES.items():
        rows = corpora.shuffled(corpora.read(data, *files))[:sample]
        inputs = model.prepare([each.query for each in rows])
        order = list(inputs.by_length(model.device))
        batches, rows = [inputs.batch(each, model.device) for each in order], [rows[i] for i in np.concatenate(order)]
        exact = torch.cat([model(**batch).logits for batch in batches]).softmax(1)
        rounded = torch.cat([in_integers(model, integer_pass(model), batch).logits for batch in batches]).softmax(1)
        same, moved = (exact.argmax(1) == rounded.argmax(1)).float().mean(), (exact - rounded).abs().sum(1).mean() / 2
        scores = [score_labels(each.argmax(1).tolist(), rows)["micro_f_avg"] for each in (exact, rounded)]
        table.append([name, corpus, len(rows), *(100 * float(each) for each in (same, moved, *scores))])
    return table


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["default", "fast"])
    parser.add_argument("--sample", type=int, default=1500, metavar="N", help="rows of each corpus")
    options = parser.parse_args()
    header = ["Model", "Corpus", "Rows", "Same label, %", "Probability moved, %", "F_avg in float32", "In integers"]
    corpora.print_table(header, [row for name in options.models for row in compare(options.data, name, options.sample)])


if __name__ == "__main__":
    main()
