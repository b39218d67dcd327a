"""Score a model, or a file of predictions, on coded rows."""

import json
from argparse import ArgumentParser
from typing import Any

from .options import CHOSEN_TARGET, TABLE, add_exact, add_examples, add_layout, add_model, add_overwrite
from .tables import aligned

_TITLES = {"micro_f_avg": "F_avg, micro", "macro_f_avg": "F_avg, macro", "macro_f1": "Macro F1", "accuracy": "Accuracy"}
_SCALE_TITLES = {"mean_absolute_error": "Mean absolute error", "weighted_kappa": "Weighted kappa"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="FILE", help=TABLE)
    add_model(parser)
    add_exact(parser)
    parser.add_argument(
        "--predictions", metavar="FILE", help="score these instead; the same rows, or coders' posts, in order"
    )
    parser.add_argument("--prediction-column", metavar="NAME", help="default: predicted_stance")
    parser.add_argument("--json", dest="as_json", action="store_true", help="print only the metric's dict")
    parser.add_argument("--report", metavar="OUT.html", help="also write a page with intervals, baselines and errors")
    add_examples(parser, "for baselines and to leave their rows out")
    parser.add_argument("--include-trained", action="store_true", help="also score the rows that it was trained on")
    add_overwrite(parser)
    add_layout(parser, target_help=CHOSEN_TARGET)


def run(as_json: bool = False, **options: Any) -> str:
    from cosd_hf.reports.evaluation import evaluate

    scores = evaluate(**options)
    if as_json:
        return json.dumps(scores, indent=2)
    totals = [[title, _points(scores[name])] for name, title in _TITLES.items() if name in scores]
    totals += [[title, f"{scores[name]:5.2f}"] for name, title in _SCALE_TITLES.items() if name in scores]
    classes = [["Stance", "precision", "recall", "F1", "rows"]] + [
        [stance, *(_points(own[name]) for name in ("precision", "recall", "f1")), str(own["support"])]
        for stance, own in scores["per_class"].items()
    ]
    targets = [[target, _points(score)] for target, score in scores["per_target"].items()]
    more = [[f"{len(targets) - 30:,} more in --json", ""]] if len(targets) > 30 else []
    by_target = [["Target", "F_avg" if "micro_f_avg" in scores else "macro F1"], *targets[:30], *more]
    return "\n\n".join("\n".join(aligned(table)) for table in (totals, classes, by_target))


def _points(score: float) -> str:
    return f"{100 * score:5.1f}"
