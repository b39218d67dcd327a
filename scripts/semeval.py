"""Train cosd-semeval, score it on the test sets, write its card and, given --push ORG, upload it."""

from pathlib import Path

import corpora
from systems import Runs

from cosd_hf.export.card import with_test_results
from cosd_hf.loading import load_trained

TESTS = {"SemEval-2016 task A test": "task-a", "SemEval-2016 task B test, an unseen target": "task-b"}


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--push", metavar="ORG", help="upload to ORG/cosd-semeval")
    parser.add_argument("--card", type=Path, help="also write the card here")
    options = parser.parse_args()
    runs = Runs(options.data, options.runs)
    results = {name: runs.scores("cosd-semeval", test) for name, test in TESTS.items()}
    corpora.print_table(["Test set", "F_avg"], [[name, corpora.micro_macro(each)] for name, each in results.items()])
    folder = runs.model("cosd-semeval")
    model = load_trained(folder)
    model.card = with_test_results(model.card, results)
    for path in filter(None, [folder / "README.md", options.card]):
        path.write_text(model.card, "utf-8")
    if options.push:
        print(model.push_to_hub(f"{options.push}/cosd-semeval").commit_url)


if __name__ == "__main__":
    main()
