"""The few scores that a run's summary and its card show."""

from typing import Any

TITLES = {
    "micro_f_avg": "F_avg (micro)",
    "macro_f_avg": "F_avg (macro)",
    "macro_f1": "Macro F1",
    "mean_absolute_error": "Mean absolute error",
    "weighted_kappa": "Weighted kappa",
}


def main_scores(scores: dict[str, Any]) -> dict[str, float]:
    """Macro F1 stands in for F_avg where there is no favor and against."""
    hidden = "macro_f1" if "micro_f_avg" in scores else None
    return {name: scores[name] for name in TITLES if name in scores and name != hidden}


def shown_score(named: tuple[str, float]) -> str:
    name, score = named
    return f"{score:.2f}" if name in ("mean_absolute_error", "weighted_kappa") else f"{100 * score:.1f}"
