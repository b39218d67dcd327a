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
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from cosd_hf import DANForDomainAdaptation
from cosd_hf.data.splits import split_off
from cosd_hf.data.uncoded import NO_LABEL
from cosd_hf.metrics.baselines import rows_by_target
from cosd_hf.metrics.domain_distance import proxy_a_distance
from cosd_hf.reports.plots import COLOURS
from cosd_hf.training.dan.adaptation import Domain, fit_head
from cosd_hf.training.dan.arguments import ADDITIONS, METHODS, DANArguments
from cosd_hf.training.dan.run import VALIDATION_SHARE
from cosd_hf.training.dan.subjectivity import read_corpus, silver_labels
from cosd_hf.training.trainer import Trainer

SYSTEMS: dict[str, dict[str, Any]] = {method: {"method": method} for method in METHODS}
SYSTEMS |= {f"default, no {name.replace('_', '-')}": {name: False} for name in ADDITIONS}
UKP_ROWS_A_TARGET = 500


class Bench:
    def __init__(self, data: Path, corpus: str, folder: Path) -> None:
        self.folder, self.trainer = folder, Trainer(DANArguments(), progress=False)
        self.model = DANForDomainAdaptation.from_encoder().to(self.trainer.device)
        if corpus == "semeval":
            rows, limit = corpora.read(data, *corpora.SEMEVAL_TRAIN, corpora.SEMEVAL_TEST), None
        else:
            rows, limit = corpora.shuffled(corpora.read(data, corpora.UKP["train"])), UKP_ROWS_A_TARGET
        own = {
            rows[each[0]].target: [rows[i] for i in each[:limit]] for _, each in sorted(rows_by_target(rows).items())
        }
        self.domains = {target: self.encode(target, examples) for target, examples in own.items()}
        self.sentences = {t: self.encode(f"sentences {t}", read_corpus(None, t, 0)) for t in own}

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
        return fit_head(self.model, training, held, blind, subjective, DANArguments(**settings), self.trainer)

    def adapt(self, source: Domain, destination: Domain, **settings: Any) -> dict[str, float]:
        trust = self.fit(source, destination, **settings)
        outputs = source.output(self.model), destination.output(self.model)
        distance = proxy_a_distance(*(each.details["fused"].cpu().numpy() for each in outputs))
        return {**points(destination, outputs[1].logits), "distance": distance, "trust": trust}

    def zero_shot(self, destination: Domain) -> dict[str, float]:
        with torch.no_grad():
            return points(destination, self.model.zero_shot_score(destination.features))

    def in_domain(self, domain: Domain) -> dict[str, float]:
        """The same head trained on the destination's own labels, by five-fold cross-validation."""
        logits, folds = torch.zeros(len(domain.examples), 3), np.arange(len(domain.examples)) % 5
        for fold in range(5):
            held = part(domain, np.flatnonzero(folds == fold).tolist())
            self.fit(part(domain, np.flatnonzero(folds != fold).tolist()), held, method="so", balance=True)
            logits[folds == fold] = held.output(self.model).logits.cpu()
        return points(domain, logits)

    def plot_views(self, source: Domain, destination: Domain, path: Path) -> None:
        self.fit(source, destination, method="d-dann")
        with torch.no_grad():
            views = self.model.head.view_features(
                torch.cat([d.standardised(self.model) for d in (source, destination)])
            )
            views["fused"] = self.model.head.fuse(views)[0]
        figure, count = Figure((12, 4.4), layout="constrained"), len(source.examples)
        colours = np.array([list(COLOURS.values())[e.label] for e in (*source.examples, *destination.examples)])
        for axes, (name, features) in zip(figure.subplots(1, 3), views.items(), strict=True):
            spots = TSNE(random_state=0).fit_transform(features.cpu().numpy())
            axes.scatter(*spots[:count].T, 12, facecolors="none", edgecolors=colours[:count], linewidths=0.5)
            axes.scatter(*spots[count:].T, 12, colours[count:], marker="x", linewidths=0.6)
            axes.set(title=name, xticks=[], yticks=[])
        names = source.examples[0].target, destination.examples[0].target
        figure.suptitle(f"D-DANN, {names[0]} (o) to {names[1]} (x). Blue: favor, orange: against, grey: none")
        figure.savefig(path, dpi=80)


def part(domain: Domain, rows: list[int]) -> Domain:
    return Domain([domain.examples[row]._replace(row=i) for i, row in enumerate(rows)], domain.features[rows])


def points(domain: Domain, logits: torch.Tensor) -> dict[str, float]:
    scores = domain.score(logits)
    return {"f_avg": 100 * scores["micro_f_avg"], "f1": 100 * scores["macro_f1"]}


def report(results: dict[str, dict[str, dict[str, float]]]) -> None:
    pairs = list(results["zero-shot"])

    def column(system: str, name: str = "f_avg") -> np.ndarray:
        return np.array([results[system][pair].get(name, np.nan) for pair in pairs])

    main = [system for system in results if not system.startswith("default,")]
    corpora.print_table(["Pair", *main], [[pair, *(results[s][pair]["f_avg"] for s in main)] for pair in pairs])
    rows = []
    for system in results:
        gain, distance = column(system) - column("zero-shot"), column(system, "distance").mean()
        means = [column(system).mean(), column(system, "f1").mean()]
        rows.append([system, *means, (gain < -2).sum(), gain.min(), "" if np.isnan(distance) else f"{distance:.2f}"])
    header = ["System", "F_avg", "Macro F1", "Pairs over 2 below zero-shot", "Worst gain", "A-distance"]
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
    options = parser.parse_args()
    bench = Bench(options.data, options.corpus, options.runs / f"dan-{options.corpus}")

    def kept(name: str, compute: Any, *arguments: Any, **settings: Any) -> dict[str, float]:
        text = corpora.kept(bench.folder / f"{name}.npy", lambda: json.dumps(compute(*arguments, **settings)))
        return json.loads(str(text))

    results: dict[str, dict[str, Any]] = {name: {} for name in ("zero-shot", *options.systems, "in-domain")}
    for (one, source), (other, destination) in permutations(bench.domains.items(), 2):
        pair = f"{corpora.initials(one)}>{corpora.initials(other)}"
        results["zero-shot"][pair] = bench.zero_shot(destination)
        results["in-domain"][pair] = kept(f"in-domain {other}", bench.in_domain, destination)
        for name in options.systems:
            results[name][pair] = kept(f"{name} {one} to {other}", bench.adapt, source, destination, **SYSTEMS[name])
    report(results)
    bench.plot_views(source, destination, bench.folder / "views.png")


if __name__ == "__main__":
    main()
