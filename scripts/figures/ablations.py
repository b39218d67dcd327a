"""What each part of CoSD adds, and the sweeps of H and hops, on one fine-tuned encoder's features for each corpus.

Every row refits the topics, the graph and the weights. Test scores are reported; they choose nothing.
"""

from functools import cache
from typing import Any

import corpora
import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.svm import SVC
from systems import Runs

from cosd_hf import CoSDForStanceDetection
from cosd_hf.data.columns import ReadOptions
from cosd_hf.loading import load_trained
from cosd_hf.metrics.baselines import rows_by_target, score_labels
from cosd_hf.models.scorers import Encoded
from cosd_hf.reports.plots import COLOURS
from cosd_hf.training.arguments import RunArguments
from cosd_hf.training.cosd.hybrid import fit_parts, train_graph
from cosd_hf.training.cosd.lda import fit_topics
from cosd_hf.training.data import TrainingData, labels_of, prepare
from cosd_hf.training.trainer import Trainer

CORPORA = {"SemEval": ("cosd-semeval", "task-a"), "UKP, 1,500 rows": ("ukp-teacher", "ukp-test")}
SEMANTIC, TOPIC, NEIGHBOURS = range(3)
ROWS: dict[str, dict[str, Any]] = {
    "All parts (H = 5, 3 hops)": {},
    "No topic score": {"parts": [SEMANTIC, NEIGHBOURS]},
    "No neighbours": {"parts": [SEMANTIC, TOPIC]},
    "No semantic score": {"parts": [NEIGHBOURS, TOPIC]},
    "Semantic score alone": {"parts": [SEMANTIC]},
    "Topic score alone": {"parts": [TOPIC]},
    "No graph propagation": {"hops": 0},
    **{f"H = {topics}": {"topics": topics} for topics in (3, 4, 6, 7)},
    **{f"Hops = {hops}": {"hops": hops} for hops in (1, 2, 4)},
}


class Bench:
    def __init__(self, runs: Runs, name: str, test: str) -> None:
        self.trained, self.trainer = load_trained(runs.model(name)), Trainer(RunArguments(), progress=False)
        data = TrainingData.read(corpora.as_rows(runs.training_rows(name)), None, ReadOptions(), seed=0)
        self.rows = {"training": data.training, "validation": data.validation, "test": runs.test_rows(test)}
        self.features = {
            side: torch.from_numpy(corpora.kept(runs.folder / "features" / f"{name} {side}.npy", self._encode, side))
            for side in self.rows
        }
        self.topics, self.raw_scores = cache(self._topics), cache(self._raw_scores)

    def _encode(self, side: str) -> np.ndarray:
        model = self.trained.to(self.trainer.device)
        return self.trainer.encode(model, prepare(model, self.rows[side]), side, exact=False).features.cpu().numpy()

    def _topics(self, count: int) -> Any:
        return fit_topics(self.rows["training"], 3, count, seed=0)

    def _raw_scores(self, topics: int, hops: int) -> dict[str, torch.Tensor]:
        fitted, device = self.topics(topics), self.trainer.device
        torch.manual_seed(0)
        settings = {"num_topics": topics, "num_hops": hops, "fitted_targets": fitted.targets}
        model = CoSDForStanceDetection.on_encoder_of(self.trained, **settings).to(device)
        model.scorers["semantic"] = self.trained.scorers["semantic"].to(device)
        model.add_scorer("topic").topics = fitted.topics
        features = {side: each.to(device) for side, each in self.features.items()}
        train_graph(model, self.rows["training"], features["training"], fitted.held_out_shares, self.trainer)
        scores = {}
        for side in ("validation", "test"):
            extras = {name: each.to(device) for name, each in prepare(model, self.rows[side]).extras.items()}
            with torch.no_grad():
                scores[side] = model.raw_scores(Encoded(features[side], **extras))[0].cpu()
        return scores

    def score(self, parts: Any = (SEMANTIC, TOPIC, NEIGHBOURS), topics: int = 5, hops: int = 3) -> dict[str, Any]:
        held, test = (each[:, list(parts)] for each in self.raw_scores(topics, hops).values())
        labels, trained = labels_of(self.rows["validation"], held.device), self.trained.config.trained_ids
        _, weights = fit_parts(held, labels, torch.ones_like(labels, dtype=torch.bool), trained)
        return score_labels((test * weights[:, None]).sum(1).argmax(1).tolist(), self.rows["test"])

    def shares(self, side: str) -> np.ndarray:
        if side == "training":
            return self.topics(5).held_out_shares.numpy()
        rows, fitted = self.rows[side], self.topics(5)
        ids = [fitted.targets.index(each.target) for each in rows]
        return fitted.topics.shares([each.text for each in rows], ids, 3, jointly=True).numpy()

    def lda_svm(self) -> dict[str, Any]:
        training, test, test_shares = self.rows["training"], self.rows["test"], self.shares("test")
        labels, coded = np.zeros(len(test), int), rows_by_target(training)
        for target, rows in rows_by_target(test).items():
            svm = SVC().fit(self.shares("training")[coded[target]], [training[row].label for row in coded[target]])
            labels[rows] = svm.predict(test_shares[rows])
        return score_labels(labels.tolist(), test)

    def plot(self, left: Any, right: Any) -> None:
        """The test rows of the target that has most."""
        test = self.rows["test"]
        rows = max(rows_by_target(test).values(), key=len)
        colours = [list(COLOURS.values())[test[row].label] for row in rows]
        views = {"topic shares": self.shares("test"), "encoder features": self.features["test"].flatten(1).numpy()}
        for axes, (name, values) in zip((left, right), views.items(), strict=True):
            axes.scatter(*TSNE(random_state=0).fit_transform(values[rows]).T, 8, colours)
            axes.set(title=f"{test[rows[0]].target}: {name}", xticks=[], yticks=[])


def main() -> None:
    options = corpora.parser(__doc__).parse_args()
    figure, columns = Figure((9, 7), layout="constrained"), []
    for axes, (name, test) in zip(figure.subplots(2, 2), CORPORA.values(), strict=True):
        bench = Bench(Runs(options.data, options.runs), name, test)
        columns.append([*(bench.score(**settings) for settings in ROWS.values()), bench.lda_svm()])
        bench.plot(*axes)
    table = [[row, *map(corpora.micro_macro, own)] for row, *own in zip([*ROWS, "LDA + SVM"], *columns, strict=True)]
    corpora.print_table(["System", *CORPORA], table)
    figure.suptitle("t-SNE of test rows. Blue: favor, orange: against, grey: none")
    figure.savefig(options.runs / "cosd-tsne.png", dpi=80)


if __name__ == "__main__":
    main()
