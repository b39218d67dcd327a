"""Telling one model from another."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from xxhash import xxh3_128

from .models.checkpoints import read_weights
from .models.labels import target_key
from .models.modeling_stance import StanceModel

_SETTINGS = "hypotheses none_threshold max_text_length reads_as_version_1 classes untrained targets fitted_targets"
_ORDER_IN_VERSION_1 = """
    topic_nodes score_weights encoder. nli_head.weight nli_head.bias label_nodes.weight label_nodes.bias propagation.w1
    propagation.w2 neighbours.vectors neighbours.targets neighbours.labels neighbours.group_of_row head.centres
    head.scale head.offsets head.weights head.views.su head.views.si head.views.o head.gate head.stance head.self
"""


def fingerprint(model: StanceModel) -> str:
    """Changes with any weight, topic or wording; not with the folder or the library versions."""
    config = model.config
    settings = [
        *(getattr(config, name) for name in _SETTINGS.split()),
        config.label_set.names,
        config.asset_hashes or {},
    ]
    return _digest(settings, model.state_dict().values())


def fingerprint_of_version_1(folder: Path, model: StanceModel) -> str:
    """What an ONNX graph of that version holds. It followed the order in which the modules were built."""
    config, weights = model.config, read_weights(folder, {})
    in_encoder = {name: place for place, name in enumerate(model.state_dict())}

    def place(name: str) -> tuple[int, int, int, str]:
        part = [name.startswith(prefix) for prefix in _ORDER_IN_VERSION_1.split()].index(True)
        return part, in_encoder.get(name, 0), name.endswith("bias"), name.rjust(99)

    stances = [name for name in config.classes if name not in config.untrained]
    settings = [config.hypotheses, config.none_threshold, stances, config.max_text_length, config.asset_hashes or {}]
    ids = {target_key(target): index for index, target in enumerate(config.fitted_targets or ())}
    return _digest([settings, ids], (weights[name] for name in sorted(weights, key=place)))


def _digest(settings: Any, weights: Iterable[Tensor]) -> str:
    digest = xxh3_128(json.dumps(settings, sort_keys=True).encode())
    for each in weights:
        digest.update(each.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
