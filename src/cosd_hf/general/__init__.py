"""The general stance models. Each folder here has a small adapter, the settings of its model, and its card."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers.utils import SAFE_WEIGHTS_NAME, cached_file

from ..models.modeling_cosd import CoSDForStanceDetection
from ..models.pretrained import Encoder, hub_options, load_encoder
from ..models.rounding import mark_of
from ..models.uploads import CARD_FILE
from .word_table import widen_all_but_words

FOLDERS = {name: Path(__file__).parent / name for name in ("default", "fast")}
ADAPTER_FILE = "adapter.safetensors"


def cut_encoder(name: str, revision: str, layers: list[int], /, **kwargs: Any) -> Encoder:
    """A DeBERTa checkpoint with only these of its layers."""
    encoder = load_encoder(name, **{**kwargs, "revision": revision})
    stack = encoder.network.deberta.encoder
    stack.layer = nn.ModuleList(stack.layer[index] for index in layers)
    encoder.network.config.num_hidden_layers = len(layers)
    return encoder


def load_general(folder: Path, dtype: Any = torch.float32, **kwargs: Any) -> CoSDForStanceDetection:
    """An ordinary model, with the adapter merged into its encoder's weights."""
    config = json.loads((folder / "config.json").read_text("utf-8"))
    name, revision = config["base_encoder"], config["base_revision"]
    encoder = cut_encoder(name, revision, config["base_layers"], dtype=torch.float16, **kwargs)
    dtype = getattr(torch, dtype) if isinstance(dtype, str) else dtype
    if dtype == torch.float32 and encoder.network.device.type == "cpu":
        widen_all_but_words(
            encoder.network, cached_file(name, SAFE_WEIGHTS_NAME, **hub_options(kwargs) | {"revision": revision})
        )
    else:
        encoder.network.float().config.dtype = torch.float32
    settings = {name: config[name] for name in ("general_model", "hypotheses")}
    model = CoSDForStanceDetection.from_loaded_encoder(encoder, **settings)
    _merge(model, load_file(folder / ADAPTER_FILE))
    model.config.rounding_mark = mark_of(model)  # Both keep their labels, by scripts/figures/rounding.py.
    model.card = (folder / CARD_FILE).read_text("utf-8") if (folder / CARD_FILE).exists() else None
    return model if dtype == torch.float32 else model.to(dtype)


@torch.no_grad()
def _merge(model: nn.Module, adapter: dict[str, Tensor]) -> None:
    """A pair of factors, `up` and `down`, is added to a layer's weight. Any other tensor replaces its namesake."""
    for name, values in adapter.items():
        layer, _, kind = name.rpartition(".")
        if kind == "up":
            weight = model.get_parameter(f"{layer}.weight")
            weight.addmm_(values.to(weight), adapter[f"{layer}.down"].to(weight))
        elif kind != "down":
            model.get_parameter(name).copy_(values)
