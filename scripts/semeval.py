"""Train cosd-semeval, score it on the test sets, write its card and, given --push ORG, upload it."""

from pathlib import Path

import corpora
import numpy as np

import cosd_hf
from cosd_hf.export.card import with_test_results
from cosd_hf.loading import load_pipeline
from cosd_hf.metrics.baselines import majority_labels, ngram_labels, score_labels
from cosd_hf.metrics.uncertainty import calibration
from cosd_hf.reports.predictions import probabilities_from


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--push", metavar="ORG", help="upload to ORG/cosd-semeval")
    parser.add_argument("--card", type=Path, help="also write the card here")
    options = parser.parse_args()
    folder = options.runs / "cosd-semeval"
    if not folder.exists():
        print(cosd_hf.train([options.data / name for name in corpora.SEMEVAL_TRAIN], folder).summary)
    tests = {
        "SemEval-2016 task A test": corpora.SEMEVAL_TEST,
        "SemEval-2016 task B (unseen target)": corpora.SEMEVAL_TASK_B,
    }
    detect, training = load_pipeline(folder), corpora.read(options.data, *corpora.SEMEVAL_TRAIN)
    results, rows = {}, []
    for name, file in tests.items():
        test = corpora.read(options.data, file)
        probabilities = probabilities_from(detect, test)
        np.save(options.runs / f"{Path(file).stem}.npy", probabilities)
        results[name] = score_labels(probabilities.argmax(1).tolist(), test)
        error = calibration(probabilities.max(1), probabilities.argmax(1) == [each.label for each in test])["error"]
        baselines = (score_labels(labels(training, test), test) for labels in (majority_labels, ngram_labels))
        rows.append([name, *map(corpora.micro_macro, (results[name], *baselines)), f"{error:.3f}"])
    corpora.print_table(["Test set", "CoSD", "Majority class", "N-gram SVM", "Calibration error"], rows)
    model = detect.model
    model.card = with_test_results(model.card, results)
    for path in filter(None, [folder / "README.md", options.card]):
        path.write_text(model.card, "utf-8")
    if options.push:
        print(model.push_to_hub(f"{options.push}/cosd-semeval").commit_url)


if __name__ == "__main__":
    main()
