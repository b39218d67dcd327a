"""Any Hugging Face encoder as a function from tokens to one vector."""

import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from .deberta import is_deberta_v3, last_states
from .errors import CheckpointError, StanceError


def nli_label(config: Any, prefix: str) -> int | None:
    """The index of the NLI class whose name starts with `prefix`."""
    return next((int(i) for i, name in config.id2label.items() if str(name).lower().startswith(prefix)), None)


def is_nli(config: Any) -> bool:
    return nli_label(config, "entail") is not None and len(config.id2label) > 1


def auto_class(pooling: str) -> Any:
    return AutoModelForSequenceClassification if pooling.startswith("nli") else AutoModel


def load_encoder(name: str | Path, pooling: str | None = None, **kwargs: Any) -> tuple[Any, Any, str]:
    """A pretrained encoder, its tokenizer and the pooling to use. An NLI checkpoint keeps its head."""
    where = hub_options(kwargs)
    config = kwargs.pop("config", None) or read_config(name, where)
    if hasattr(config, "format_version"):
        raise CheckpointError(f"{name} is a finished stance model, not an encoder. Name the encoder it started from.")
    pooling = pooling or ("nli" if is_nli(config) else "mean")
    encoder = auto_class(pooling).from_pretrained(name, config=config, **{"dtype": torch.float32, **kwargs})
    return encoder, AutoTokenizer.from_pretrained(name, config=config, **where), pooling


def read_config(name: str | Path, where: dict[str, Any]) -> Any:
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


def longest_input(config: Any, tokenizer: Any) -> int:
    if tokenizer.model_max_length <= getattr(config, "max_position_embeddings", math.inf):
        return int(tokenizer.model_max_length)
    return int(config.max_position_embeddings) - 2  # RoBERTa's first two positions are reserved.


def detach_head(classifier: Any) -> nn.Linear:
    """Take the last layer out of a classifier, whose logits then are the features that this layer read."""
    name, head = [
        (name, module)
        for name, module in classifier.named_modules()
        if isinstance(module, nn.Linear) and module.out_features == classifier.config.num_labels
    ][-1]
    classifier.set_submodule(name, nn.Identity())
    return head


def pool(encoder: Any, pooling: str, tokens: dict[str, Tensor]) -> Tensor:
    """Tokens [batch, passes, length] to features [batch, passes, size]; target attention joins its two passes."""
    if pooling == "target_attention":
        text, text_mask = token_states(encoder, tokens, 0)
        target, _ = token_states(encoder, tokens, 1)
        return target_attention(target[:, 0], text, text_mask)[:, None]
    flat = {name: values.flatten(0, 1) for name, values in tokens.items()}
    if pooling == "mean":
        features = _token_mean(encoder(**flat).last_hidden_state, flat["attention_mask"])
    else:
        states, features = _nli_features(encoder, flat, with_states=pooling == "nli+mean")
        if pooling == "nli+mean":
            features = torch.cat([features, _token_mean(states, flat["attention_mask"])], dim=1)
    return features.unflatten(0, (-1, tokens["input_ids"].shape[1]))


def _nli_features(encoder: Any, tokens: dict[str, Tensor], with_states: bool) -> tuple[Any, Tensor]:
    """The token states that enter the last layer, and what the NLI head reads."""
    if is_deberta_v3(encoder.config) and not encoder.is_activation_checkpointing:
        states, first = last_states(encoder.deberta, **tokens)
        return states, encoder.dropout(encoder.pooler(first))
    output = encoder(**tokens, output_hidden_states=with_states)
    layers = output.get("hidden_states") or output.get("encoder_hidden_states")
    return layers[-2] if with_states else None, output.logits


def _token_mean(states: Tensor, mask: Tensor) -> Tensor:
    weights = mask / mask.sum(1, keepdim=True)
    return (states * weights[..., None].to(states.dtype)).sum(1)


def token_states(encoder: Any, tokens: dict[str, Tensor], which: int) -> tuple[Tensor, Tensor]:
    """The states and mask of one pass, without the padding that only the other pass needs."""
    length: Any = None if torch.compiler.is_compiling() else int(tokens["attention_mask"][:, which].sum(1).max())
    own = {name: values[:, which, :length] for name, values in tokens.items()}
    return encoder(**own).last_hidden_state, own["attention_mask"]


def target_attention(target: Tensor, text: Tensor, mask: Tensor) -> Tensor:
    """Eq. 13: the target [batch, size] attends over the text's tokens [batch, length, size]."""
    scores = torch.einsum("bs,bls->bl", target, text) / math.sqrt(text.shape[-1])
    return torch.einsum("bl,bls->bs", scores.masked_fill(mask == 0, -math.inf).softmax(1), text)
