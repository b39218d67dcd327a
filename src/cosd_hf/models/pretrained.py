"""Finding a pretrained encoder, and refusing one that would give nonsense."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from torch import Tensor
from transformers import AutoConfig, AutoTokenizer, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from .encoders import POOLINGS, is_nli
from .errors import CheckpointError, StanceError

COPY_AGAIN = "Copy or download the whole model again."


class Encoder(NamedTuple):
    network: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    pooling: str


def load_encoder(name: str | Path, pooling: str | None = None, **kwargs: Any) -> Encoder:
    """An NLI checkpoint keeps its head. `kwargs` are those of `from_pretrained`."""
    where = hub_options(kwargs)
    config = kwargs.pop("config", None) or read_config(name, where)
    if hasattr(config, "format_version"):
        raise CheckpointError(f"{name} is a finished stance model, not an encoder. Train on from it with --from.")
    pooling = pooling or ("nli" if is_nli(config) else "mean")
    options = {"dtype": torch.float32, **kwargs, "output_loading_info": True}
    try:
        network, info = POOLINGS[pooling].auto_class.from_pretrained(name, config=config, **options)
    except SafetensorError as error:
        raise CheckpointError(f"{name}: the weights are damaged ({error}). {COPY_AGAIN}") from error
    if missing := sorted(key for key in info["missing_keys"] if is_nli(config) or "pooler" not in key):
        raise CheckpointError(f"{name}: weights are missing ({', '.join(missing[:3])}). {COPY_AGAIN}")
    if Path(name).is_dir():  # A download is checked by the Hub's client.
        refuse_zeroed(name, network.state_dict())
    tokenizer = read_tokenizer(name, config, where)
    # Without its files, transformers quietly builds a tokenizer that has only special tokens.
    if not len(tokenizer.all_special_ids) + 10 < len(tokenizer) <= config.vocab_size:
        raise wrong_tokenizer(name)
    return Encoder(network, tokenizer, pooling)


def read_config(name: str | Path, where: dict[str, Any]) -> Any:
    if Path(name).is_file():
        raise CheckpointError(f"{name} is a file. Name the model's folder.")
    if not Path(name).exists() and (isinstance(name, Path) or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name)):
        raise CheckpointError(f"{name}: no such folder. Check the path.")
    try:
        return AutoConfig.from_pretrained(name, **where)
    except StanceError:
        raise
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise CheckpointError(f"{name} is neither a model folder nor a model on the Hub ({reason})") from None


def hub_options(kwargs: dict[str, Any]) -> dict[str, Any]:
    """The `from_pretrained` arguments that say where files come from."""
    names = ("cache_dir", "force_download", "proxies", "token", "revision", "local_files_only", "subfolder")
    return {name: kwargs[name] for name in names if kwargs.get(name) is not None}


def read_tokenizer(name: str | Path, config: PreTrainedConfig, where: dict[str, Any]) -> PreTrainedTokenizerBase:
    try:
        return AutoTokenizer.from_pretrained(name, config=config, **where)
    except Exception as error:  # The tokenizers library raises plain exceptions.
        raise wrong_tokenizer(name) from error


def wrong_tokenizer(name: str | Path) -> CheckpointError:
    return CheckpointError(f"{name}: the tokenizer files are missing, damaged or belong to another model. {COPY_AGAIN}")


def refuse_zeroed(name: str | Path, weights: Mapping[str, Tensor]) -> None:
    """For weights without a checksum. A copy that broke off can have its full size, with zeros for the rest."""
    for key, values in weights.items():
        if values.dim() >= 2 and values.is_floating_point() and values.numel():
            zeroed = (values[..., :16] == 0).all(-1)
            if zeroed.sum() > 1 and zeroed.float().mean() > 0.1:  # One row may be the padding token's.
                raise CheckpointError(f"{name}: the weights are damaged ({key} is partly zeros). {COPY_AGAIN}")


def longest_input(config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase) -> int:
    if tokenizer.model_max_length <= getattr(config, "max_position_embeddings", math.inf):
        return int(tokenizer.model_max_length)
    return int(config.max_position_embeddings) - 2  # RoBERTa's first two positions are reserved.
