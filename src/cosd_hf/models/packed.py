"""All but DeBERTa-v3's last layer in integers, on the tokens of a batch laid end to end.

Rounding magnifies the least difference, so every step must give a text the same bits in any batch. There is therefore
no padding, and each text attends by itself.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from .deberta import Lower, relative_positions
from .integers import MOSTLY_POSITIVE, IntegerLinear

_TOKENS_IN_CACHE = 256  # Wider layers' outputs would be fresh memory each time, which costs more than GELU does.


class PackedPass:
    def __init__(self, deberta: Any, sample: Tensor) -> None:
        """`sample` is one text's token ids, [1, length]. It shows each layer what its inputs look like."""
        embeddings = deberta.encoder.get_rel_embedding().double()  # So that the number of threads changes no bit.
        self.layers = [_Layer(layer, embeddings) for layer in deberta.encoder.layer[:-1]]
        self(deberta, sample, torch.ones_like(sample))

    def __call__(self, deberta: Any, input_ids: Tensor, attention_mask: Tensor, **tokens: Tensor) -> Lower:
        padded, real = deberta.embeddings(input_ids=input_ids, mask=attention_mask, **tokens), attention_mask.bool()
        hidden, lengths, ascending = padded[real], real.sum(1).tolist(), _ascending(deberta.encoder, padded)
        for layer in self.layers:
            hidden = layer(hidden, lengths, ascending)
        padded[real] = hidden
        return Lower(len(self.layers), padded)


def _ascending(encoder: Any, padded: Tensor) -> Tensor:
    """The relative position of each distance, from the least to the greatest."""
    positions = relative_positions(encoder, padded)
    return torch.cat([positions[0].flip(0), positions[1:, 0]])


class _Layer:
    def __init__(self, layer: Any, embeddings: Tensor) -> None:
        own = layer.attention.self
        self.heads = own.num_attention_heads
        self.project = IntegerLinear([own.query_proj, own.key_proj, own.value_proj])
        self.mix, self.widen = IntegerLinear([layer.attention.output.dense]), IntegerLinear([layer.intermediate.dense])
        self.narrow = IntegerLinear([layer.output.dense], MOSTLY_POSITIVE)
        self.norms = layer.attention.output.LayerNorm, layer.output.LayerNorm
        self.scale = (3 * own.attention_head_size) ** -0.5
        projected = (
            torch.addmm(p.bias.double(), embeddings, p.weight.double().T) for p in (own.query_proj, own.key_proj)
        )
        self.positions = [self._by_head((each * self.scale).float()).contiguous() for each in projected]

    def _by_head(self, states: Tensor) -> Tensor:
        return states.unflatten(-1, (self.heads, -1)).transpose(-2, -3)

    def __call__(self, hidden: Tensor, lengths: list[int], ascending: Tensor) -> Tensor:
        positions = self.positions[0].index_select(1, ascending), self.positions[1].index_select(1, ascending.flip(0))
        texts = self._by_head(self.project(hidden).unflatten(1, (3, -1)).transpose(0, 1)).split(lengths, dim=2)
        context = torch.cat([self._attend(q, k, v, *positions) for q, k, v in texts]).flatten(1)
        return torch.cat([*map(self._feed_forward, context.split(_TOKENS_IN_CACHE), hidden.split(_TOKENS_IN_CACHE))])

    def _feed_forward(self, context: Tensor, hidden: Tensor) -> Tensor:
        attended = self.norms[0](self.mix(context).add_(hidden))
        return self.norms[1](self.narrow(torch.ops.aten.gelu_(self.widen(attended))).add_(attended))

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, queries: Tensor, keys: Tensor) -> Tensor:
        length, middle = query.shape[1], keys.shape[1] // 2
        near = slice(middle - length + 1, middle + length)
        bias = _by_token(query.bmm(keys[:, near].mT)) + _by_token(key.bmm(queries[:, near].mT)).mT
        context = scaled_dot_product_attention(query[None], key[None], value[None], bias[None], scale=self.scale)
        return context[0].transpose(0, 1)


def _by_token(scores: Tensor) -> Tensor:
    """[heads, tokens, distances] as [heads, tokens, tokens]: each row is shifted by one, without a copy."""
    heads, length, width = scores.shape
    return scores.as_strided((heads, length, length), (length * width, width - 1, 1), length - 1)
