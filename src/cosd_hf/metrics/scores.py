"""F_avg as SemEval-2016 task 6 defines it: the mean of the F1 of favor and of against.

`evaluate.load` copies this file, so it imports nothing else of ours.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

_STANCES = ("favor", "against", "none")
Pairs = Counter[tuple[int, int]]  # (reference, prediction) -> rows


def label_id(label: Any) -> int:
    label = label.item() if hasattr(label, "item") else label
    if isinstance(label, str) and label.strip().lower() in _STANCES:
        return _STANCES.index(label.strip().lower())
    if isinstance(label, Integral) and not isinstance(label, bool) and 0 <= int(label) < 3:
        return int(label)
    raise ValueError(f"Unknown label {label!r}. Expected favor, against or none, or their ids 0, 1 or 2.")


def stance_scores(
    predictions: Sequence[Any], references: Sequence[Any], targets: Sequence[str] | None = None
) -> dict[str, Any]:
    """All scores, from 0 to 1. Micro pools the targets' rows; macro is the mean of their F_avg."""
    lengths = [len(predictions), len(references), *([] if targets is None else [len(targets)])]
    if len(set(lengths)) > 1 or not lengths[0]:
        raise ValueError(f"Predictions, references and targets must be equally long and not empty; got {lengths}.")
    pairs = list(zip(map(label_id, references), map(label_id, predictions), strict=True))
    by_target: dict[str, Pairs] = defaultdict(Counter)
    if targets is not None:
        for target, pair in zip(same_spelling(targets), pairs, strict=True):
            by_target[target][pair] += 1
    pooled = Counter(pairs)
    per_target = {target: f_avg(counts) for target, counts in sorted(by_target.items())}
    per_class = {stance: class_scores(pooled, index) for index, stance in enumerate(_STANCES)}
    return {
        "micro_f_avg": f_avg(pooled),
        "macro_f_avg": sum(per_target.values()) / len(per_target) if per_target else f_avg(pooled),
        "macro_f1": sum(scores["f1"] for scores in per_class.values()) / 3,
        "accuracy": sum(pooled[index, index] for index in range(3)) / len(pairs),
        "per_target": per_target,
        "per_class": per_class,
    }


def f_avg(pairs: Pairs) -> float:
    return (class_scores(pairs, 0)["f1"] + class_scores(pairs, 1)["f1"]) / 2


def class_scores(pairs: Pairs, label: int) -> dict[str, float]:
    right = pairs[label, label]
    predicted = sum(pairs[other, label] for other in range(3))
    support = sum(pairs[label, other] for other in range(3))
    return {
        "precision": right / max(predicted, 1),
        "recall": right / max(support, 1),
        "f1": 2 * right / max(predicted + support, 1),
        "support": support,
    }


def same_spelling(targets: Iterable[str]) -> list[str]:
    """Each target as it was first spelt, regardless of case and spacing."""
    first: dict[str, str] = {}
    spellings = (" ".join(str(target).split()) for target in targets)
    return [first.setdefault(unicodedata.normalize("NFKC", each).lower(), each) for each in spellings]
