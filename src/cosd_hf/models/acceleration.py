"""Every shortcut that we take past the stock modules, behind one switch: `COSD_STOCK=1` turns them all off.

They lean on private parts of torch and transformers, and this code lives on in checkpoints. So each is first tried on a
tiny case, and is used only if it runs and gives the stock result.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode
from transformers import AutoConfig, AutoModel, PreTrainedModel

from .deberta import is_deberta_v3, last_states
from .integers import IntegerLinear

LEAST_WIDTH = 256


def _wanted() -> bool:
    return os.environ.get("COSD_STOCK", "0") in ("", "0")


def is_traced() -> bool:
    """Whether a graph is being recorded, for export or compiling. torch is retiring its older tracer."""
    return torch.compiler.is_compiling() or getattr(getattr(torch, "jit", None), "is_tracing", bool)()


def has_lean_pass(encoder: PreTrainedModel) -> bool:
    if not (_wanted() and is_deberta_v3(encoder.config) and hasattr(encoder, "deberta")):
        return False
    checkpointing = encoder.training and any(getattr(m, "gradient_checkpointing", False) for m in encoder.modules())
    return not checkpointing and _lean_pass_works()


def has_integer_pass(encoder: PreTrainedModel) -> bool:
    """A narrow encoder gains nothing by it, and one that a tool such as PEFT has wrapped is not ours to round."""
    if not (has_lean_pass(encoder) and encoder.dtype == torch.float32 and encoder.config.hidden_size >= LEAST_WIDTH):
        return False
    linears = [each for each in encoder.deberta.encoder.modules() if hasattr(each, "in_features")]
    plain = encoder.config.hidden_act == "gelu" and all(type(each) is torch.nn.Linear for each in linears)
    return plain and (encoder.device.type == "cuda" or (encoder.device.type == "cpu" and _integers_work()))


def fast_products(device: torch.device) -> AbstractContextManager[Any]:
    """Float32 products through oneDNN, which on some AMD processors is twice as fast as torch's default."""
    plain = not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or is_traced())
    usable = _wanted() and device.type == "cpu" and plain
    return _OneDnn() if usable and _onednn_works() else nullcontext()


class _OneDnn(TorchFunctionMode):
    """It acts in its own thread only, and leaves the modules as they are."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is linear and len(args) == 3 and args[0].dtype == args[1].dtype == torch.float32:
            return _onednn_linear(*args)
        return func(*args, **(kwargs or {}))


def _onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")


def _agree(compute: Callable[[], tuple[Tensor, Tensor]], within: float = 1e-4) -> bool:
    """In a thread of its own, where the caller's autocast, default device and tracing do not reach."""

    def attempt() -> bool:
        try:
            with torch.no_grad():
                return torch.allclose(*compute(), atol=within)
        except Exception:  # There is no telling how a private interface will fail.
            return False

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(attempt).result()


def _waves(*shape: int) -> Tensor:
    """Varied numbers that leave the random generator as it is."""
    return torch.arange(torch.Size(shape).numel()).mul(1.7).sin().view(shape)


@cache
def _onednn_works() -> bool:
    # Each batch has its own shape. By default oneDNN keeps the kernels of a thousand, which takes hundreds of MB.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "64")
    case = _waves(2, 3, 8), _waves(4, 8), _waves(4)
    has_kernels = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return has_kernels and _agree(lambda: (_onednn_linear(*case), linear(*case)))


@cache
def _integers_work() -> bool:
    def both() -> tuple[Tensor, Tensor]:
        layer = torch.nn.Linear(64, 16, device="meta")
        layer.load_state_dict({"weight": _waves(16, 64), "bias": _waves(16)}, assign=True)
        return IntegerLinear([layer])(_waves(8, 64)), layer(_waves(8, 64))

    return _onednn_works() and _agree(both, within=0.3)


@torch.compiler.assume_constant_result
@cache
def _lean_pass_works() -> bool:
    def both() -> tuple[Tensor, Tensor]:
        sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
        positions = {"share_att_key": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 8}
        config = AutoConfig.for_model("deberta-v2", vocab_size=9, relative_attention=True, **sizes, **positions)
        with torch.random.fork_rng([]):
            deberta = AutoModel.from_config(config).eval()
        for weight in deberta.parameters():
            weight.copy_(_waves(*weight.shape))
        ids = torch.tensor([[1, 5, 2, 8, 3, 7, 4, 0]])
        return last_states(deberta, ids, ids.sign())[1], deberta(ids, ids.sign()).last_hidden_state[:, :1]

    return _agree(both)
