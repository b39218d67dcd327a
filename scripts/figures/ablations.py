"""The paper's ablations (its Table V) on `--recipe paper`, scored on SemEval's task A."""

import corpora
import numpy as np
from sklearn.svm import SVC
from systems import Runs

from cosd_hf.data.examples import Example
from cosd_hf.loading import load_trained
from cosd_hf.metrics.baselines import rows_by_target, score_labels
from cosd_hf.training.arguments import RunArguments
from cosd_hf.training.cosd.lda import fit_topics
from cosd_hf.training.data import prepare
from cosd_hf.training.trainer import Trainer


def lda_svm(training: list[Example], test: list[Example]) -> np.ndarray:
    fitted, labels, coded = fit_topics(training, 3, 5, seed=0), np.zeros(len(test), int), rows_by_target(training)
    ids = [fitted.targets.index(each.target) for each in test]
    shares = fitted.topics.shares([each.text for each in test], ids, 3, jointly=True).numpy()
    for target, rows in rows_by_target(test).items():
        svm = SVC().fit(fitted.held_out_shares[coded[target]], [training[row].label for row in coded[target]])
        labels[rows] = svm.predict(shares[rows])
    return labels


def parts_of(runs: Runs, name: str) -> np.ndarray:
    """[rows, scorers, classes]"""
    trainer = Trainer(RunArguments(), progress=False)
    model = load_trained(runs.model(name)).to(trainer.device)
    encoded = trainer.encode(model, prepare(model, runs.test_rows("task-a")), "")
    return model.score(encoded).parts.detach().cpu().numpy()


def main() -> None:
    options = corpora.parser(__doc__).parse_args()
    runs, name = Runs(options.data, options.runs), "semeval-paper"
    parts, test = corpora.kept(options.runs / f"{name} parts.npy", parts_of, runs, name), runs.test_rows("task-a")
    labels = {
        "Both scores": parts.sum(1).argmax(1),
        "Semantic score alone": parts[:, 0].argmax(1),
        "Topic score alone": parts[:, 1].argmax(1),
        "LDA + SVM": lda_svm(runs.training_rows(name), test),
    }
    table = [[row, corpora.micro_macro(score_labels(own.tolist(), test))] for row, own in labels.items()]
    corpora.print_table(["System", "F_avg"], table)


if __name__ == "__main__":
    main()
