"""What each repair of `--recipe paper` is worth to a small BERT, on held-out training tweets."""

import corpora

import cosd_hf
from cosd_hf.data.examples import Example
from cosd_hf.loading import load_predictor
from cosd_hf.metrics.baselines import rows_by_target, score_labels
from cosd_hf.reports.answers import probabilities_from
from cosd_hf.training.cosd.paper import Repairs
from cosd_hf.training.cosd.recipes import PaperRecipe

SETTINGS = {"recipe": "paper", "encoder": "sentence-transformers/all-MiniLM-L6-v2", "learning_rate": 2e-4}
HELD_OUT = 904
AS_PRINTED = dict.fromkeys(Repairs._fields, False) | {"graph_rate": 1e-5}
OF_THE_GRAPH = ["normalised_hops", "held_out_shares", "graph_rate", "hidden_edges"]


def score(training: list[Example], held: list[Example], without: list[str]) -> str:
    PaperRecipe.repairs = Repairs(**{name: AS_PRINTED[name] for name in without})
    model = cosd_hf.train(corpora.as_rows(training), **SETTINGS)
    return corpora.micro_macro(score_labels(probabilities_from(load_predictor(model), held).argmax(1).tolist(), held))


def main() -> None:
    rows = corpora.shuffled(corpora.read(corpora.parser(__doc__).parse_args().data, *corpora.SEMEVAL_TRAIN), 99)
    held, rest = rows[:HELD_OUT], corpora.shuffled(rows[HELD_OUT:])
    training = [rest[row] for own in rows_by_target(rest).values() for row in own]
    left_out = [[], *([name] for name in AS_PRINTED), OF_THE_GRAPH]
    corpora.print_table(["Without", "F_avg"], [[", ".join(each), score(training, held, each)] for each in left_out])


if __name__ == "__main__":
    main()
