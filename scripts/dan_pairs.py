"""Every adaptation method on every ordered pair of targets. Run it again to resume.

The whole destination is scored, and its labels serve nothing else. Settings are chosen with --corpus ukp only.
"""

import json
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

import corpora
import numpy as np
import torch

from cosd_hf import LabelSet
from cosd_hf.data.splits import split_off
from cosd_hf.data.uncoded import NO_LABEL
from cosd_hf.metrics.baselines import rows_by_target
from cosd_hf.metrics.domain_distance import proxy_a_distance
from cosd_hf.training.dan.adaptation import Domain, fit_head, new_model
from cosd_hf.training.dan.arguments import ADDITIONS, METHODS, DANArguments
from cosd_hf.training.dan.run import VALIDATION_SHARE
from cosd_hf.training.dan.subjectivity import read_corpus, silver_labels
from cosd_hf.training.data import TrainingData
from cosd_hf.training.start import Start
from cosd_hf.training.trainer import Trainer

SYSTEMS: dict[str, dict[str, Any]] = {method: {"method": method} for method in METHODS}
SYSTEMS |= {f"default, no {name.replace('_', '-')}": {name: False} for name in ADDITIONS}
UKP_ROWS_A_TARGET = 500


class Bench:
    def __init__(self, data: Path, corpus: str, folder: Path, start: str | None) -> None:
        self.folder, self.trainer = folder, Trainer(DANArguments(), progress=False)
        self.start = Start.load(start, None)
        if corpus == "semeval":
            rows, limit = corpora.read(data, *corpora.SEMEVAL_TRAIN, corpora.SEMEVAL_TEST), None
        else:
            rows, limit = corpora.shuffled(corpora.read(data, corpora.UKP["train"])), UKP_ROWS_A_TARGET
        own = {
            rows[each[0]].target: [rows[i] for i in each[:limit]] for _, each in sorted(rows_by_target(rows).items())
        }
        self.renew(rows, [], DANArguments())
        self.domains = {target: self.encode(target, examples) for target, examples in own.items()}
        self.sentences = {t: self.encode(f"sentences {t}", read_corpus(None, t, 0)) for t in own}

    def renew(self, source: list[Any], destination: list[Any], arguments: DANArguments) -> None:
        data = TrainingData(source, [], LabelSet(), [])
        self.model = new_model(self.start, data, destination, arguments).to(self.trainer.device)

    def encode(self, name: str, examples: list[Any]) -> Domain:
        features = corpora.kept(
            self.folder / f"{name}.npy", lambda: Domain.encode(self.model, examples, self.trainer, name).features.cpu()
        )
        numbered = [each._replace(row=i) for i, each in enumerate(examples)]
        return Domain(numbered, torch.from_numpy(features).to(self.trainer.device))

    def fit(self, source: Domain, destination: Domain, **settings: Any) -> float:
        sides = split_off(source.examples, round(VALIDATION_SHARE * len(source.examples)), seed=0)
        training, held = (part(source, [each.row for each in side]) for side in sides)
        sentences = self.sentences[source.examples[0].target]
        subjective = silver_labels(sentences.examples, sentences.features, training.features)
        blind = replace(destination, examples=[each._replace(label=NO_LABEL) for each in destination.examples])
        self.renew(list(training.examples), list(blind.examples), arguments := DANArguments(**settings))
        return fit_head(self.model, training, held, blind, subjective, arguments, self.trainer)

    def adapt(self, source: Domain, destination: Domain, **settings: Any) -> dict[str, float]:
        trust = self.fit(source, destination, **settings)
        outputs = source.output(self.model), destination.output(self.model)
        distance = proxy_a_distance(*(each.details["fused"].cpu().numpy() for each in outputs))
        return {**points(destination, outputs[1].logits), "distance": distance, "trust": trust}

    def untrained(self, destination: Domain) -> dict[str, float]:
        return points(destination, destination.raw_scores(self.model)[:, 0])


def part(domain: Domain, rows: list[int]) -> Domain:
    return Domain([domain.examples[row]._replace(row=i) for i, row in enumerate(rows)], domain.features[rows])


def points(domain: Domain, logits: torch.Tensor) -> dict[str, float]:
    scores = domain.score(logits, LabelSet())
    return {"f_avg": 100 * scores["micro_f_avg"], "f1": 100 * scores["macro_f1"]}


def report(results: dict[str, dict[str, dict[str, float]]]) -> None:
    pairs = list(results["start"])

    def column(system: str, name: str = "f_avg") -> np.ndarray:
        return np.array([results[system][pair].get(name, np.nan) for pair in pairs])

    main = [system for system in results if not system.startswith("default,")]
    corpora.print_table(["Pair", *main], [[pair, *(results[s][pair]["f_avg"] for s in main)] for pair in pairs])
    rows = []
    for system in results:
        gain, distance = column(system) - column("start"), column(system, "distance").mean()
        means = [column(system).mean(), column(system, "f1").mean()]
        rows.append([system, *means, (gain < -2).sum(), gain.min(), "" if np.isnan(distance) else f"{distance:.2f}"])
    header = ["System", "F_avg", "Macro F1", "Pairs over 2 below the start", "Worst gain", "A-distance"]
    corpora.print_table(header, rows)
    if set(METHODS) <= set(results):
        claims = {f"d-{m} beats {m}": column(f"d-{m}") > column(m) for m in ("so", "coral", "dann", "wdgrl")}
        claims["objective view beats subjective"] = column("d-dann-obj") > column("d-dann-subj")
        claims["both views beat each"] = column("d-dann") > np.maximum(column("d-dann-obj"), column("d-dann-subj"))
        for m in ("dann", "wdgrl"):
            claims[f"d-{m} has a lower A-distance than {m}"] = column(f"d-{m}", "distance") < column(m, "distance")
        corpora.print_table(
            ["Claim", f"Pairs of {len(pairs)}"], [[claim, held.sum()] for claim, held in claims.items()]
        )


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--corpus", choices=("semeval", "ukp"), default="semeval")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS), metavar="NAME")
    parser.add_argument("--from", dest="start", help="default: the default general model; give each its own --runs")
    options = parser.parse_args()
    bench = Bench(options.data, options.corpus, options.runs / f"dan-{options.corpus}", options.start)

    def kept(name: str, compute: Any, *arguments: Any, **settings: Any) -> dict[str, float]:
        text = corpora.kept(bench.folder / f"{name}.npy", lambda: json.dumps(compute(*arguments, **settings)))
        return json.loads(str(text))

    results: dict[str, dict[str, Any]] = {name: {} for name in ("start", *options.systems)}
    for (one, source), (other, destination) in permutations(bench.domains.items(), 2):
        pair = f"{corpora.initials(one)}>{corpora.initials(other)}"
        results["start"][pair] = bench.untrained(destination)
        for name in options.systems:
            results[name][pair] = kept(f"{name} {one} to {other}", bench.adapt, source, destination, **SYSTEMS[name])
    report(results)


if __name__ == "__main__":
    main()
