"""A DeBERTa-v3 forward pass that computes only what a classifier reads, from the stock modules' weights.

The stock pass projects all 512 relative positions in every layer of every call, copies them for each text, and runs
the last layer on every token. Here only the distances that occur are used, their projections are kept between
calls, and the last layer runs on the first token alone.
"""

from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

_projected: WeakKeyDictionary[nn.Module, tuple[Any, list[tuple[Tensor, Tensor]]]] = WeakKeyDictionary()


def is_deberta_v3(config: Any) -> bool:
    return (
        config.model_type == "deberta-v2"
        and config.relative_attention
        and getattr(config, "share_att_key", False)
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


def first_token_state(deberta: Any, input_ids: Tensor, attention_mask: Tensor, **tokens: Tensor) -> Tensor:
    """The last hidden state of each sequence's first token, [batch, 1, hidden]."""
    hidden = deberta.embeddings(input_ids=input_ids, mask=attention_mask, **tokens)
    layers = deberta.encoder.layer
    span, length = layers[0].attention.self.pos_ebd_size, input_ids.shape[1]
    near = slice(torch.sym_max(span - length, 0), torch.sym_min(span + length, 2 * span))
    distances = (deberta.encoder.get_rel_pos(hidden)[0] + span).clamp(0, 2 * span - 1) - near.start
    padding = attention_mask[:, None, None, :] == 0
    for layer, positions in zip(layers, _positions(deberta.encoder, near), strict=True):
        asking = hidden[:, :1] if layer is layers[-1] else hidden
        context = _attend(layer.attention.self, asking, hidden, positions, distances[: asking.shape[1]], padding)
        attended = layer.attention.output(context, asking)
        hidden = layer.output(layer.intermediate(attended), attended)
    return hidden


def _attend(
    attention: Any, asking: Tensor, hidden: Tensor, positions: tuple[Tensor, Tensor], distances: Tensor, padding: Tensor
) -> Tensor:
    query = _split_heads(attention, attention.query_proj(asking))  # [batch, heads, asking, size]
    key = _split_heads(attention, attention.key_proj(hidden))  # [batch, heads, length, size]
    value = _split_heads(attention, attention.value_proj(hidden))
    position_queries, position_keys = positions  # [heads, distances, size]
    index = distances.expand(*query.shape[:2], -1, -1)
    to_position = torch.einsum("bhqs,hds->bhqd", query, position_keys).gather(3, index)
    from_position = torch.einsum("bhks,hds->bhkd", key, position_queries).gather(3, index.mT).mT
    scale = (3 * query.shape[-1]) ** -0.5
    bias = ((to_position + from_position) * scale).masked_fill(padding, torch.finfo(query.dtype).min)
    dropout = attention.dropout.p if attention.training else 0.0
    context = nn.functional.scaled_dot_product_attention(query, key, value, bias, dropout, scale=scale)
    return context.transpose(1, 2).flatten(2)


def _split_heads(attention: Any, states: Tensor) -> Tensor:
    return states.unflatten(-1, (attention.num_attention_heads, -1)).transpose(-2, -3)


def _positions(encoder: Any, near: slice) -> list[tuple[Tensor, Tensor]]:
    """Each layer's queries and keys for the `near` relative positions."""
    attentions = [layer.attention.self for layer in encoder.layer]

    def project(rows: slice) -> list[tuple[Tensor, Tensor]]:
        embeddings = encoder.get_rel_embedding()[rows]
        dropped = [(each, each.pos_dropout(embeddings)) for each in attentions]
        return [(_split_heads(a, a.query_proj(e)), _split_heads(a, a.key_proj(e))) for a, e in dropped]

    if torch.compiler.is_compiling():
        return project(near)
    if encoder.training or torch.is_grad_enabled() or encoder.rel_embeddings.weight.is_inference():
        _projected.pop(encoder, None)
        return project(near)
    sources = [encoder.rel_embeddings, getattr(encoder, "LayerNorm", nn.Identity())]
    sources += [projection for each in attentions for projection in (each.query_proj, each.key_proj)]
    # Any update, cast or move of a weight changes this state, so the kept projections cannot go stale.
    state: list[Any] = [(weight.data_ptr(), weight._version) for each in sources for weight in each.parameters()]
    state.append(torch.is_autocast_enabled(encoder.rel_embeddings.weight.device.type))
    if encoder not in _projected or _projected[encoder][0] != state:
        _projected[encoder] = state, project(slice(None))
    return [(queries[:, near], keys[:, near]) for queries, keys in _projected[encoder][1]]
