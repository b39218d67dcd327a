"""The default's additions on UKP pairs whose destinations are made lopsided. This is where settings are chosen.

UKP's own class shares are much alike, and zero-shot is weak on it. So each pair is also tried with four fifths of the
destination's favor or against rows removed, and with most of the `none` rows that fool zero-shot removed from both.
"""

from itertools import product

import corpora
import numpy as np
import torch
from dan_pairs import SYSTEMS, Bench, part, points

from cosd_hf.training.dan.adaptation import Domain


def thinned(bench: Bench, domain: Domain, easy: bool, rare: int | None) -> Domain:
    with torch.no_grad():
        start = bench.model.zero_shot_score(domain.features).argmax(1).cpu().numpy()
    labels, draws = np.array([each.label for each in domain.examples]), np.random.default_rng(0).random(len(start))
    removed = (easy & (labels == 2) & (start != 2) & (draws < 0.85)) | ((labels == rare) & (draws < 0.8))
    return part(domain, np.flatnonzero(~removed).tolist())


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=["default"], metavar="NAME")
    options = parser.parse_args()
    bench = Bench(options.data, "ukp", options.runs / "dan-ukp")
    domains, table = list(bench.domains.values()), []
    for system in options.systems:
        gains = np.zeros((2, 3, len(domains)))
        for easy, rare, index in product(*map(range, gains.shape)):
            source = thinned(bench, domains[index - 3], bool(easy), None)
            destination = thinned(bench, domains[index], bool(easy), rare if rare < 2 else None)
            bench.fit(source, destination, **SYSTEMS[system])
            after = points(destination, destination.output(bench.model).logits)
            gains[easy, rare, index] = after["f_avg"] - bench.zero_shot(destination)["f_avg"]
        table.append([system, *gains.mean((0, 2)), gains.mean(), (gains < -2).sum(), gains.min()])
    header = ["System", "Gain, favor rare", "Against rare", "As it is", "Mean", "Cases over 2 below zero-shot", "Worst"]
    corpora.print_table(header, table)


if __name__ == "__main__":
    main()
