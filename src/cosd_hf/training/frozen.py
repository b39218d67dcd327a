"""The lower part of an encoder, which training leaves as it is."""

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ..models.acceleration import has_lean_pass
from ..models.deberta import Lower, lower_states
from ..models.encoders import flat, tokens_in
from ..models.inputs import TokenizedRows
from ..models.modeling_stance import StanceModel
from .trainer import Trainer

_MOST_BYTES = 2**30


def lower_part(encoder: PreTrainedModel, depth: int) -> list[nn.Module]:
    """The embeddings and the first `depth` layers."""
    if not depth:
        return []
    layers = encoder.config.num_hidden_layers
    stacks = [each for each in encoder.modules() if isinstance(each, nn.ModuleList) and len(each) == layers]
    embeddings = [each for name, each in encoder.named_modules() if name.endswith("embeddings")]
    # DeBERTa normalises its relative positions for all layers; training that would send gradients through all.
    embeddings += [each for name, each in encoder.named_modules() if name.endswith("encoder.LayerNorm")]
    return [encoder.get_input_embeddings(), *embeddings, *(stacks[0][:depth] if stacks else [])]


class RowEncoder:
    """Rows to features. Where it can, it computes the frozen layers once and keeps what leaves them."""

    def __init__(self, model: StanceModel, inputs: TokenizedRows, depth: int, trainer: Trainer) -> None:
        self.model, self.inputs, self.depth = model, inputs, depth
        self._kept: Tensor | None = None
        dtype = torch.bfloat16 if trainer.bfloat16 else torch.float32
        shape = int(inputs.lengths.sum()), model.config.encoder_config.hidden_size
        alone_on_a_cpu = trainer.device.type == "cpu" and trainer.accelerator.num_processes == 1
        fits = shape[0] * shape[1] * dtype.itemsize <= _MOST_BYTES
        if depth and alone_on_a_cpu and fits and has_lean_pass(model.encoder):
            self._kept = torch.empty(shape, dtype=dtype)
            for rows in trainer.bar(list(inputs.by_length(trainer.device)), "frozen layers"):
                with torch.no_grad(), trainer.autocast(True):
                    states = lower_states(model.encoder.deberta, depth, **flat(tokens_in(inputs.batch(rows))))
                places, mask = inputs.places(rows)
                self._kept[torch.from_numpy(places[mask])] = states.flatten(0, 1)[torch.from_numpy(mask).flatten()].to(
                    dtype
                )

    def __call__(self, rows: np.ndarray) -> Tensor:
        lower = None if self._kept is None else Lower(self.depth, self._kept[self.inputs.places(rows)[0]].flatten(0, 1))
        return self.model.encode(self.inputs.batch(rows, self.model.device), lower=lower)
