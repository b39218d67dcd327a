"""Telling one model from another."""

import json
from typing import Any

import torch
from xxhash import xxh3_128


def fingerprint(model: Any) -> str:
    """Changes with any weight, topic or wording; not with the folder or the library versions."""
    config = model.config
    settings = [
        config.hypotheses,
        config.none_threshold,
        config.stances,
        config.max_text_length,
        config.asset_hashes or {},
    ]
    digest = xxh3_128(json.dumps([settings, model.target_ids], sort_keys=True).encode())
    for weights in model.state_dict().values():
        digest.update(weights.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
