"""Linear layers in 8-bit integers. Each token has its own scale and sums are exact, so no row affects another."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

_LARGEST_WEIGHT = 63  # Seven bits: without VNNI, the kernel's 16-bit sums would overflow with eight.
SIGNED, MOSTLY_POSITIVE = 128, 14  # The byte that stands for zero. What GELU gives is never far below it.
_ROWS_IN_CACHE = 128


class IntegerLinear:
    """One or more layers that read the same input. On a GPU it gives like results, for checking, and gains no time.

    A few channels of the input are far larger than the rest, and would leave those few steps. So the first input sets
    each channel's centre and width, and the weights take over part of the width (Xiao et al., 2023).
    """

    def __init__(self, layers: Sequence[nn.Linear], zero: int = SIGNED) -> None:
        self.layers, self.zero = list(layers), zero

    def __call__(self, inputs: Tensor) -> Tensor:
        """[tokens, size]. Inputs that are mostly positive are overwritten."""
        if self.layers:
            self._fit(inputs.double())
        even = (inputs - self.centre).mul_(self.evening) if self.zero == SIGNED else inputs
        steps = torch.maximum(even.amax(1, True) / (255 - self.zero), even.amin(1, True) / -self.zero).clamp_(min=1e-12)
        rounded = even.mul_(steps.reciprocal()).add_(self.zero + 0.5).to(torch.uint8)
        return self._product(rounded).mul_(steps).add_(self.bias)

    def _fit(self, sample: Tensor) -> None:
        layers, self.layers = self.layers, []
        if self.zero == SIGNED:
            some_weights = torch.cat([each.weight[::16] for each in layers]).double()
            self.centre = sample.mean(0).float()
            self.evening = (_widths(some_weights) / _widths(sample - self.centre)).sqrt().float()
        else:  # GELU's large values move from channel to channel, so evening them out would do harm.
            self.centre, self.evening = sample.new_zeros(()).float(), sample.new_ones(()).float()
        mean = sample.mean(0).float()
        parts = [self._round(rows, mean) for each in layers for rows in each.weight.split(_ROWS_IN_CACHE)]
        self.weight, self.scales, self.offsets, at_mean = map(torch.cat, zip(*parts, strict=True))
        self.bias = torch.cat([each.bias for each in layers]) + at_mean
        self.zeros = torch.zeros(len(self.weight), dtype=torch.long)
        if self.weight.is_cpu:
            self.weight = torch.ops.onednn.qlinear_prepack(self.weight, None)

    def _round(self, rows: Tensor, mean: Tensor) -> tuple[Tensor, ...]:
        even = rows / self.evening
        scales = torch.maximum(even.amax(1), -even.amin(1)).clamp_(min=1e-12) / _LARGEST_WEIGHT
        even.mul_(scales.reciprocal()[:, None]).round_()
        # The bias makes up for what rounding the weights does to the mean input, which would add up over channels.
        lost = rows if self.zero == SIGNED else rows - even * scales[:, None]
        return even.to(torch.int8), scales, -self.zero * even.sum(1) * scales, (lost * mean).sum(1)

    def _product(self, rounded: Tensor) -> Tensor:
        if not rounded.is_cpu:
            return (rounded.float() - self.zero) @ self.weight.T.float() * self.scales
        weight = self.weight, self.scales, self.zeros, self.offsets
        return torch.ops.onednn.qlinear_pointwise(rounded, 1.0, 0, *weight, 1.0, 0, torch.float32, "none", [], "")


def _widths(rows: Tensor) -> Tensor:
    widths = rows.square().mean(0).sqrt()
    return widths + 0.1 * widths.median() + 1e-6  # A channel may be idle in these rows alone.
