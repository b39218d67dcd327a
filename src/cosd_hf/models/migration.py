"""Checkpoints of format version 1, as version 2. They keep their scores."""

from typing import Any

import torch
from torch import Tensor

from .labels import STANCES

_PARTS = {"cosd": ("semantic", "topic", "neighbours"), "dan": ("zero_shot", "views", "class_balance", "self_training")}
_MOVES = [  # A weight's old prefix, its scorer, and its new prefix there.
    ("label_nodes.", "semantic", "classifier."),
    ("nli_head.", "entailment", "head."),
    ("nli_head.", "zero_shot", "head."),
    ("topic_nodes", "topic", "nodes"),
    ("propagation.", "topic", "propagation."),
    ("neighbours.", "neighbours", ""),
    *((f"head.{name}", "views", name) for name in ("views.", "gate.", "stance.", "centres", "scale")),
    *((f"head.{name}", "self_training", name) for name in ("centres", "scale")),
    ("head.self_training.", "self_training", "linear."),
    ("head.offsets", "class_balance", "offsets"),
]


def migrated_settings(old: dict[str, Any]) -> dict[str, Any]:
    new = dict(old)
    recipe, stances, targets = new.pop("recipe", None), new.pop("stances"), new["targets"]
    fitted = new.pop("topic_targets", None) or new.pop("domain_targets", [])
    if new["model_type"] == "dan":
        scorers = list(_PARTS["dan"][0 if new["pooling"].startswith("nli") else 1 :])
    elif recipe == "zero-shot":
        scorers, fitted = ["entailment"], None
    else:
        scorers = ["semantic", *["topic"] * bool(fitted), *["neighbours"] * bool(new["num_groups"])]
        new["joint_topics"] = recipe != "paper"
    return new | {
        "format_version": 2,
        "reads_as_version_1": True,
        "scorers": scorers,
        "classes": list(STANCES),
        "untrained": [stance for stance in STANCES if stance not in stances],
        "only_target": targets[0] if len(targets) == 1 else None,
        "fitted_targets": targets if recipe == "student" else fitted,
    }


def migrated_weights(old: dict[str, Tensor], model_type: str, scorers: list[str]) -> dict[str, Tensor]:
    new = {name: values for name, values in old.items() if name.startswith("encoder.")}
    for name, values in old.items():
        for prefix, scorer, new_prefix in _MOVES:
            if name.startswith(prefix) and scorer in scorers:
                new[f"scorers.{scorer}.{new_prefix}{name.removeprefix(prefix)}"] = values.clone()
    if "label_nodes.weight" in old:  # The paper's recipe had no bias.
        new.setdefault("scorers.semantic.classifier.bias", torch.zeros(len(STANCES)))
    if (weights := old.get("score_weights", old.get("head.weights"))) is not None:
        parts = _PARTS[model_type]
        new["score_weights"] = weights[:, [parts.index(name) if name in parts else 0 for name in scorers]]
    return new
