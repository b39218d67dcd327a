"""F_avg as SemEval-2016 task 6 defines it: the mean of the F1 of favor and of against.

`evaluate.load` copies this file, so it imports nothing else of ours.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

_STANCES = ("favor", "against", "none")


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
    names, by_target = confusions(predictions, references, targets)
    pooled = by_target.sum(0)
    right, support = pooled.diagonal(), pooled.sum(1)
    per_class = {
        "precision": right / pooled.sum(0).clip(1),
        "recall": right / support.clip(1),
        "f1": f1(pooled),
        "support": support,
    }
    return {
        "micro_f_avg": float(f_avg(pooled)),
        "macro_f_avg": float(f_avg(by_target).mean()),
        "macro_f1": float(f1(pooled).mean()),
        "accuracy": float(right.sum() / support.sum()),
        "per_target": {} if targets is None else dict(zip(names, f_avg(by_target).tolist(), strict=True)),
        "per_class": {s: {name: each[i].item() for name, each in per_class.items()} for i, s in enumerate(_STANCES)},
    }


def confusions(
    predictions: Sequence[Any], references: Sequence[Any], targets: Sequence[str] | None
) -> tuple[list[str], np.ndarray]:
    """The targets in order, and the rows counted by [target, reference, prediction]."""
    lengths = [len(predictions), len(references), *([] if targets is None else [len(targets)])]
    if len(set(lengths)) > 1 or not lengths[0]:
        raise ValueError(f"Predictions, references and targets must be equally long and not empty; got {lengths}.")
    spelt = [""] * lengths[0] if targets is None else same_spelling(targets)
    index = {name: place for place, name in enumerate(sorted(set(spelt)))}
    counts = np.zeros((len(index), 3, 3), dtype=np.int64)
    np.add.at(counts, ([index[t] for t in spelt], [*map(label_id, references)], [*map(label_id, predictions)]), 1)
    return list(index), counts


def f1(confusion: np.ndarray) -> np.ndarray:
    """[..., 3, 3] to [..., 3]. A class that is neither present nor predicted scores 0."""
    return 2 * confusion.diagonal(0, -2, -1) / (confusion.sum(-1) + confusion.sum(-2)).clip(1)


def f_avg(confusion: np.ndarray) -> np.ndarray:
    return f1(confusion)[..., :2].mean(-1)


def same_spelling(targets: Iterable[str]) -> list[str]:
    """Each target as it was first spelt, regardless of case and spacing."""
    first: dict[str, str] = {}
    spellings = (" ".join(str(target).split()) for target in targets)
    return [first.setdefault(unicodedata.normalize("NFKC", each).lower(), each) for each in spellings]
