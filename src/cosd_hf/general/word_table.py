"""A third of an encoder's weights is its table of words, of which a text needs a few rows."""

from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn


def widen_all_but_words(network: Any, file: Any) -> None:
    """From float16 to float32. The table stays in `file`, where it is float16 too, so only rows in use take memory."""
    embeddings = network.deberta.embeddings
    words = embeddings.word_embeddings
    del embeddings.word_embeddings  # It comes back last, since transformers takes the first weight's type for all.
    network.float().config.dtype = torch.float32
    with safe_open(file, "pt") as weights:  # Mapped afresh, which lets go of all that the loading has read.
        table = weights.get_tensor("deberta.embeddings.word_embeddings.weight")
    words.weight = nn.Parameter(table, requires_grad=False)  # An optimiser's steps would underflow.
    embeddings.word_embeddings = words
    embeddings.LayerNorm.register_forward_pre_hook(_as_own_type)


def _as_own_type(norm: Any, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0].to(norm.weight.dtype)
