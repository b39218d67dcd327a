"""F_avg as SemEval-2016 task 6 defines it, the mean of the F1 of favor and of against, and scores for other classes.

`evaluate.load` copies this file, so it imports nothing else of ours.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

_DEFAULT_CLASSES = ("favor", "against", "none")


def class_names(classes: Iterable[Any] | None) -> list[Any]:
    """From names, or one string of them with commas."""
    if isinstance(classes, str):
        return [name.strip() for name in classes.split(",")]
    return list(_DEFAULT_CLASSES if classes is None else classes)


def label_ids(labels: Iterable[Any], classes: Iterable[Any] | None = None) -> list[int]:
    """A string is a class's name. An integer is its place, unless the classes are themselves given as integers."""
    names = class_names(classes)
    by_name = {_key(name): index for index, name in enumerate(names)}
    by_number = by_name if all(isinstance(name, Integral) for name in names) else {str(i): i for i in range(len(names))}

    def one(label: Any) -> int:
        label = label.item() if hasattr(label, "item") else label
        known = by_name if isinstance(label, str) else by_number if isinstance(label, Integral) else {}
        if (found := known.get(_key(label))) is None:
            raise ValueError(f"Unknown label {label!r}. Expected one of {names}, or its place among them from 0.")
        return found

    return [one(label) for label in labels]


def stance_scores(
    predictions: Sequence[Any],
    references: Sequence[Any],
    targets: Sequence[str] | None = None,
    classes: Iterable[Any] | None = None,
    ordinal: bool = False,
) -> dict[str, Any]:
    """All scores. Micro pools the targets' rows; macro F_avg is the mean over targets.

    Classes without favor and against have no F_avg, and `per_target` is then macro F1.
    """
    ordinal, classes = ordinal or getattr(classes, "ordinal", False), class_names(classes)
    names, by_target = confusions(predictions, references, targets, classes)
    pooled, per_target = by_target.sum(0), f_avg(by_target, classes)
    right, support = pooled.diagonal(), pooled.sum(1)
    per_class = {
        "precision": right / pooled.sum(0).clip(1),
        "recall": right / support.clip(1),
        "f1": f1(pooled),
        "support": support,
    }
    scores = {"micro_f_avg": f_avg(pooled, classes), "macro_f_avg": per_target.mean()} if sides(classes) else {}
    scores |= {"macro_f1": f1(pooled).mean(), "accuracy": right.sum() / support.sum()}
    scores |= scale_scores(pooled) if ordinal else {}
    return {
        **{name: float(score) for name, score in scores.items()},
        "per_target": {} if targets is None else dict(zip(names, per_target.tolist(), strict=True)),
        "per_class": {
            str(c): {name: each[i].item() for name, each in per_class.items()} for i, c in enumerate(classes)
        },
    }


def headline(scores: dict[str, Any]) -> float:
    """The one score to compare models by: micro F_avg, or macro F1 where there is no favor and against."""
    return float(scores.get("micro_f_avg", scores["macro_f1"]))


def confusions(
    predictions: Sequence[Any],
    references: Sequence[Any],
    targets: Sequence[str] | None,
    classes: Iterable[Any] | None = None,
) -> tuple[list[str], np.ndarray]:
    """The targets in order, and the rows counted by [target, reference, prediction]."""
    lengths = [len(predictions), len(references), *([] if targets is None else [len(targets)])]
    if len(set(lengths)) > 1 or not lengths[0]:
        raise ValueError(f"Predictions, references and targets must be equally long and not empty; got {lengths}.")
    spelt, classes = [""] * lengths[0] if targets is None else same_spelling(targets), class_names(classes)
    index = {name: place for place, name in enumerate(sorted(set(spelt)))}
    counts = np.zeros((len(index), len(classes), len(classes)), dtype=np.int64)
    np.add.at(counts, ([index[t] for t in spelt], label_ids(references, classes), label_ids(predictions, classes)), 1)
    return list(index), counts


def f1(confusion: np.ndarray) -> np.ndarray:
    """[..., classes, classes] to [..., classes]. A class that is neither present nor predicted scores 0."""
    sizes = confusion.sum(-1) + confusion.sum(-2)
    return 2 * confusion.diagonal(0, -2, -1) / np.where(sizes > 0, sizes, 1)


def sides(classes: Iterable[Any] | None) -> list[int]:
    """The ids of favor and against, if both are among the classes."""
    found = [index for index, name in enumerate(class_names(classes)) if _key(name) in ("favor", "against")]
    return found if len(found) == 2 else []


def f_avg(confusion: np.ndarray, classes: Iterable[Any] | None = None) -> np.ndarray:
    """The mean F1 of favor and against, or of all classes where those two are not among them."""
    return f1(confusion)[..., sides(classes) or slice(None)].mean(-1)


def scale_scores(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """The mean error in steps, and Cohen's kappa with quadratic weights, which is 0 where all rows are one class."""
    steps, both = np.arange(confusion.shape[-1]), (-2, -1)
    distance, found = np.abs(steps[:, None] - steps), confusion / confusion.sum(both, keepdims=True)
    by_chance = (found.sum(-1, keepdims=True) * found.sum(-2, keepdims=True) * distance**2).sum(both)
    kappa = (by_chance - (found * distance**2).sum(both)) / np.where(by_chance > 0, by_chance, 1)
    return {"mean_absolute_error": (found * distance).sum(both), "weighted_kappa": kappa}


def same_spelling(targets: Iterable[str]) -> list[str]:
    """Each target as it was first spelt, regardless of case and spacing."""
    first: dict[str, str] = {}
    return [first.setdefault(_key(target), " ".join(str(target).split())) for target in targets]


def _key(name: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).lower().split())
