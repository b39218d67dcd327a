"""Does deleting an explanation's top words lower the label's probability more than deleting random ones?"""

import corpora
import numpy as np
from systems import Runs

from cosd_hf.loading import load_pipeline

TEXTS, DELETED = 60, 3


def main() -> None:
    options = corpora.parser(__doc__).parse_args()
    detect, random = load_pipeline(Runs(options.data, options.runs).model("cosd-semeval")), np.random.default_rng(0)
    falls = []
    for row in corpora.as_rows(corpora.shuffled(corpora.read(options.data, corpora.SEMEVAL_TEST))[:TEXTS]):
        result = detect(row, explain=True)
        words = result["explanation"]["words"]
        orders = [np.argsort([-word["weight"] for word in words]), *(random.permutation(len(words)) for _ in range(3))]
        texts = [
            " ".join(w["word"] for i, w in enumerate(words) if i not in order[:DELETED]) or "." for order in orders
        ]
        top, *chance = (result["score"] - r["scores"][result["label"]] for r in detect(texts, target=row["target"]))
        falls.append([top, np.mean(chance)])
    means, errors = np.mean(falls, 0), np.std(falls, 0, ddof=1) / np.sqrt(TEXTS)
    rows = [[name, f"{m:.2f}", f"{e:.2f}"] for name, m, e in zip(("top", "random"), means, errors, strict=True)]
    corpora.print_table([f"{DELETED} words deleted", "Fall in probability", "Standard error"], rows)


if __name__ == "__main__":
    main()
