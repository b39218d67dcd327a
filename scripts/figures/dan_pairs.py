"""Every adaptation method on ordered pairs of targets, through the steps of `cosd adapt`. Run it again to resume.

The whole destination is scored, and its labels serve nothing else. Settings are never chosen on SemEval.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import corpora
import numpy as np
import torch

from cosd_hf.data.columns import ReadOptions
from cosd_hf.data.examples import Example
from cosd_hf.data.uncoded import NO_LABEL
from cosd_hf.metrics.baselines import rows_by_target, score_labels
from cosd_hf.training.dan.adaptation import learn_source, train_views, with_views
from cosd_hf.training.dan.arguments import METHODS, DANArguments
from cosd_hf.training.dan.domains import Domain
from cosd_hf.training.dan.findings import distances
from cosd_hf.training.dan.subjectivity import read_corpus
from cosd_hf.training.data import TrainingData, prepare
from cosd_hf.training.start import Start
from cosd_hf.training.trainer import Trainer

SYSTEMS: dict[str, dict[str, Any]] = {method: {"method": method} for method in METHODS}
SYSTEMS["default, no balance"] = {"balance": False}
CORPORA = {  # Files, and the most rows a target.
    "semeval": ([*corpora.SEMEVAL_TRAIN, corpora.SEMEVAL_TEST, corpora.SEMEVAL_TASK_B], None),
    "ukp": ([corpora.UKP["train"]], 500),
    "mawqif": (["mawqif/train.csv"], 500),
    "mtcsd": (["mtcsd/train.csv"], 500),
}
START, SOURCE = "start", "trained on the source"
USUAL = ("FM>LA", "LA>FM", "HC>DT", "DT>HC")  # The pairs that other papers report. Trump is in no other.
Scores = dict[str, float]


def targets_of(data: Path, corpus: str) -> dict[str, list[Example]]:
    files, limit = CORPORA[corpus]
    rows = corpora.shuffled(corpora.read(data, *files))
    own = sorted(rows_by_target(rows).items())
    return {corpora.initials(rows[each[0]].target): [rows[row] for row in each[:limit]] for _, each in own}


def destinations_of(source: str, targets: dict[str, list[Example]]) -> list[str]:
    return [name for name in targets if name != source and ("DT" not in (source, name) or f"{source}>{name}" in USUAL)]


def points(rows: list[Example], logits: torch.Tensor) -> Scores:
    scores = score_labels(logits.argmax(1).tolist(), rows)
    return {"f_avg": 100 * scores["micro_f_avg"], "f1": 100 * scores["macro_f1"]}


class Source:
    """An encoder that has learnt one target. It serves every destination and method."""

    def __init__(self, rows: list[Example], start: str | None) -> None:
        self.trainer = Trainer(DANArguments(), progress=False)
        data = TrainingData.read(corpora.as_rows(rows), None, ReadOptions(), seed=0)
        self.learnt = learn_source(Start.load(start, None), data, self.trainer)[0]
        self.domain, self.sentences = self.read(data.training), self.read(read_corpus(None, rows[0].target, 0))

    def read(self, rows: list[Example]) -> Domain:
        return Domain.read(with_views(self.learnt, DANArguments()), rows, self.trainer, "")

    def adapted(self, destination: Domain, **settings: Any) -> Any:
        blind = replace(destination, examples=[each._replace(label=NO_LABEL) for each in destination.examples])
        model = with_views(self.learnt, arguments := DANArguments(**settings))
        train_views(model, self.domain, blind, self.sentences, arguments, self.trainer)
        return model

    def scores(self, rows: list[Example], systems: list[str]) -> dict[str, Scores]:
        destination = self.read(rows)
        rows, head = list(destination.examples), self.learnt.scorers["semantic"].classifier
        found = {SOURCE: points(rows, head(destination.features.flatten(1)))}
        for name in systems:
            model = self.adapted(destination, **SYSTEMS[name])
            distance = distances(model, self.domain, destination)[1]
            found[name] = {**points(rows, destination.output(model).logits), "distance": distance}
        return found


def from_source(name: str, targets: dict[str, list[Example]], start: str | None) -> str:
    """As JSON: the start's scores on this target, and each system's from it to the others."""
    model, trainer = Start.load(start, None).model, Trainer(DANArguments(), progress=False)
    untrained = points(targets[name], trainer.logits(model.to(trainer.device), prepare(model, targets[name]), ""))
    del model
    source, found = Source(targets[name], start), {}
    for to in destinations_of(name, targets):
        found[to] = source.scores(targets[to], ["default"] if "DT" in (name, to) else list(SYSTEMS))
    return json.dumps([untrained, found])


def report(results: dict[str, dict[str, Scores]]) -> None:
    pairs, systems = [pair for pair in results if "DT" not in pair], [START, SOURCE, *SYSTEMS]

    def column(system: str, name: str = "f_avg") -> np.ndarray:
        return np.array([results[pair][system].get(name, np.nan) for pair in pairs])

    main = [START, SOURCE, "default"]
    corpora.print_table(["Pair", *main], [[pair, *(own[s]["f_avg"] for s in main)] for pair, own in results.items()])
    rows = []
    for system in systems:
        gain, distance = column(system) - column(START), column(system, "distance").mean()
        means = [column(system).mean(), column(system, "f1").mean()]
        rows.append([system, *means, (gain < -2).sum(), gain.min(), "" if np.isnan(distance) else f"{distance:.2f}"])
    header = ["System", "F_avg", "Macro F1", "Pairs over 2 below the start", "Worst gain", "A-distance"]
    corpora.print_table(header, rows)
    claims = {f"d-{m} beats {m}": column(f"d-{m}") > column(m) for m in ("so", "coral", "dann", "wdgrl")}
    claims["objective view beats subjective"] = column("d-dann-obj") > column("d-dann-subj")
    claims["both views beat each"] = column("d-dann") > np.maximum(column("d-dann-obj"), column("d-dann-subj"))
    for m in ("dann", "wdgrl"):
        claims[f"d-{m} has a lower A-distance than {m}"] = column(f"d-{m}", "distance") < column(m, "distance")
    table = [[claim, held.sum()] for claim, held in claims.items()]
    corpora.print_table(["Claim", f"Pairs of {len(pairs)}"], table)


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--corpus", choices=CORPORA, default="semeval")
    parser.add_argument("--from", dest="start", help="default: the default general model; give each its own --runs")
    options = parser.parse_args()
    targets, found = targets_of(options.data, options.corpus), {}
    for name in targets:
        path = options.runs / f"dan-{options.corpus}" / f"{name}.npy"
        found[name] = json.loads(str(corpora.kept(path, from_source, name, targets, options.start)))
    report({f"{one}>{to}": {START: found[to][0], **own} for one in found for to, own in found[one][1].items()})


if __name__ == "__main__":
    main()
