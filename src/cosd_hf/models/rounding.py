"""Which models predict in integers: those whose present weights were shown to keep their answers that way."""

import threading
import zlib
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from .acceleration import has_integer_pass
from .deberta import versions
from .encoders import flat, tokens_in
from .inputs import Query
from .modeling_stance import StanceModel
from .packed import PackedPass
from .scorers import Encoded

NEAR_TIE = 0.15  # In logits. About one row in twenty is so close.
_SAMPLE = Query(
    "The council met on Tuesday to discuss the plan. Honestly, I think it is a terrible waste of money, but my "
    "neighbours love it! What do you say? #vote",
    "the new law",
)
_passes: WeakKeyDictionary[nn.Module, tuple[Any, PackedPass | None]] = WeakKeyDictionary()
_building = threading.Lock()


def mark_of(model: StanceModel) -> int:
    """For `config.rounding_mark`. Any training changes it, a stock Trainer's too, and so withdraws the leave."""
    starts = [each.detach().flatten()[:64].float().cpu() for _, each in sorted(model.named_parameters())]
    return zlib.crc32(torch.cat(starts).numpy().tobytes())


@torch.no_grad()
def integer_pass(model: StanceModel) -> PackedPass | None:
    """Built at its first use, and kept while the weights stay."""
    if model.config.rounding_mark is None or not has_integer_pass(model.encoder):
        return None
    state = [model.config.rounding_mark, *versions(model.parameters())]
    with _building, torch.autocast(model.device.type, enabled=False):
        if model not in _passes or _passes[model][0] != state:
            sample = model.prepare([_SAMPLE]).batch([0], model.device)["input_ids"][:, 0]
            allowed = model.config.rounding_mark == mark_of(model)
            _passes[model] = state, PackedPass(model.encoder.deberta, sample) if allowed else None
        return _passes[model][1]


@torch.no_grad()
def in_integers(model: StanceModel, packed: PackedPass, batch: dict[str, Tensor]) -> Any:
    with torch.autocast(model.device.type, enabled=False):
        lower = packed(model.encoder.deberta, **flat(tokens_in(batch)))
        return model.score(Encoded(model.encode(batch, lower), batch["target_ids"], batch.get("topic_shares")))


def near_ties(logits: Tensor) -> Tensor:
    """Which rows' labels rounding may have changed. They are few, so they can be computed again in float32."""
    first, second = logits.topk(2).values.T
    return first - second < NEAR_TIE
