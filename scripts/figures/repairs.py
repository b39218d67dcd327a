"""What each repair of `--recipe paper` is worth: a small BERT learns without it, and scores held-out training tweets."""

import corpora

import cosd_hf
from cosd_hf.data.examples import Example
from cosd_hf.loading import load_predictor
from cosd_hf.metrics.baselines import rows_by_target, score_labels
from cosd_hf.reports.answers import probabilities_from
from cosd_hf.training.cosd.paper import Repairs
from cosd_hf.training.cosd.recipes import PaperRecipe

SETTINGS = {"recipe": "paper", "encoder": "sentence-transformers/all-MiniLM-L6-v2", "epochs": 3, "learning_rate": 2e-4}
HELD_OUT = 904
AS_PRINTED = dict.fromkeys(Repairs._fields, False) | {"graph_rate": 1e-5}


def score(training: list[Example], held: list[Example], repairs: Repairs) -> str:
    PaperRecipe.repairs = repairs
    model = cosd_hf.train(corpora.as_rows(training), **SETTINGS)
    return corpora.micro_macro(score_labels(probabilities_from(load_predictor(model), held).argmax(1).tolist(), held))


def main() -> None:
    rows = corpora.shuffled(corpora.read(corpora.parser(__doc__).parse_args().data, *corpora.SEMEVAL_TRAIN), 99)
    held, rest = rows[:HELD_OUT], corpora.shuffled(rows[HELD_OUT:])
    training = [rest[row] for own in rows_by_target(rest).values() for row in own]
    runs = {"nothing": Repairs(), **{name: Repairs(**{name: value}) for name, value in AS_PRINTED.items()}}
    corpora.print_table(["Without", "F_avg"], [[name, score(training, held, each)] for name, each in runs.items()])


if __name__ == "__main__":
    main()
