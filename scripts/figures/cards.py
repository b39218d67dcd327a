"""The two cards in model_cards/: CoSD trained on SemEval, and DAN from its Hillary Clinton to Donald Trump."""

from pathlib import Path

import corpora
from systems import Runs

import cosd_hf
from cosd_hf.export.card import with_test_results

CARDS = Path(__file__).parents[2] / "model_cards"
TESTS = {"SemEval-2016 task A test": "task-a", "SemEval-2016 task B test, an unseen target": "task-b"}


def cosd_card(runs: Runs) -> str:
    results = {name: runs.scores("cosd-semeval", test) for name, test in TESTS.items()}
    return with_test_results((runs.model("cosd-semeval") / "README.md").read_text("utf-8"), results)


def dan_card(runs: Runs) -> str:
    rows = corpora.as_rows(corpora.read(runs.data, *corpora.SEMEVAL_TRAIN, corpora.SEMEVAL_TEST))
    trump = corpora.as_rows(corpora.read(runs.data, corpora.SEMEVAL_TASK_B))
    clinton = [row for row in rows if row["target"] == "Hillary Clinton"]
    return cosd_hf.adapt(clinton, trump, coded=trump, start="fast").card


def main() -> None:
    options = corpora.parser(__doc__).parse_args()
    for name, card in {"cosd-semeval": cosd_card, "dan-clinton-to-trump": dan_card}.items():
        (CARDS / f"{name}.md").write_text(card(Runs(options.data, options.runs)), "utf-8")


if __name__ == "__main__":
    main()
