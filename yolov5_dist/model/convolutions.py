"""Blocks that are one convolution, or a few side by side. Children's names are fixed by weight files."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

Pair = int | Sequence[int]
Activation = bool | nn.Module  # True is the model's activation, False is none


def both_axes(value: Pair) -> tuple[int, int]:
    rows, columns = (value, value) if isinstance(value, int) else value
    return rows, columns


class ConvUnit(nn.Module):
    """Convolution, batch normalisation and activation: `Conv` in a yaml."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: Pair = 1,
        stride: Pair = 1,
        padding: Pair | None = None,
        groups: int = 1,
        dilation: int | nn.Module = 1,
        activation: Activation = True,
    ) -> None:
        super().__init__()
        if isinstance(dilation, bool | nn.Module):  # yamls of v6 have the activation in this place
            activation = dilation
            dilation = 1
        if padding is None:
            padding = [(dilation * (side - 1) + 1) // 2 for side in both_axes(kernel)]
        self.conv = nn.Conv2d(
            inputs, outputs, both_axes(kernel), both_axes(stride), both_axes(padding), dilation, groups, False
        )
        self.bn: nn.Module = nn.BatchNorm2d(outputs)
        self.follows_model_activation = activation is True
        if not isinstance(activation, nn.Module):
            # Not in place: autograd would first copy the input, which SiLU's gradient needs.
            activation = nn.SiLU() if activation else nn.Identity()
        self.act: nn.Module = activation

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = self.act(self.bn(self.conv(features)))
        return result

    @torch.no_grad()
    def fuse(self) -> None:
        """Fold the normalisation into the convolution, for inference only."""
        norm = self.bn
        if not isinstance(norm, nn.BatchNorm2d) or norm.running_var is None or norm.running_mean is None:
            return
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        self.conv.weight.mul_(gain[:, None, None, None])
        self.conv.bias = nn.Parameter(norm.bias - gain * norm.running_mean)
        self.bn = nn.Identity()
        if isinstance(self.act, nn.SiLU):
            self.act = nn.SiLU(inplace=True)


def depthwise(
    inputs: int,
    outputs: int,
    kernel: Pair = 1,
    stride: Pair = 1,
    dilation: int = 1,
    activation: Activation = True,
) -> ConvUnit:
    return ConvUnit(inputs, outputs, kernel, stride, None, math.gcd(inputs, outputs), dilation, activation)


def depthwise_transposed(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, padding: int = 0, output_padding: int = 0
) -> nn.Module:
    groups = math.gcd(inputs, outputs)
    return nn.ConvTranspose2d(inputs, outputs, kernel, stride, padding, output_padding, groups)


class Focus(nn.Module):
    """Halves the size by moving each 2×2 patch into channels, column by column."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: Pair = 1,
        stride: Pair = 1,
        padding: Pair | None = None,
        groups: int = 1,
        activation: Activation = True,
    ) -> None:
        super().__init__()
        self.conv = ConvUnit(4 * inputs, outputs, kernel, stride, padding, groups, activation=activation)

    def forward(self, features: Tensor) -> Tensor:
        phases = [features[:, :, row::2, column::2] for column in (0, 1) for row in (0, 1)]
        result: Tensor = self.conv(torch.cat(phases, 1))
        return result


class GhostConv(nn.Module):
    """Computes half of the outputs, and derives the other half from them depthwise."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: Pair = 1,
        stride: Pair = 1,
        groups: int = 1,
        activation: Activation = True,
    ) -> None:
        super().__init__()
        self.cv1 = ConvUnit(inputs, outputs // 2, kernel, stride, groups=groups, activation=activation)
        self.cv2 = depthwise(outputs // 2, outputs // 2, 5, activation=activation)

    def forward(self, features: Tensor) -> Tensor:
        primary = self.cv1(features)
        return torch.cat([primary, self.cv2(primary)], 1)


class MixedKernels(nn.Module):
    """Shares the outputs among several kernel sizes: `MixConv2d` in a yaml."""

    def __init__(
        self, inputs: int, outputs: int, kernels: Sequence[int] = (1, 3), stride: int = 1, equal: bool = True
    ) -> None:
        super().__init__()
        widths = equal_shares(outputs, len(kernels)) if equal else equal_cost_shares(outputs, kernels)
        self.m = nn.ModuleList(
            nn.Conv2d(inputs, width, kernel, stride, kernel // 2, groups=math.gcd(inputs, width), bias=False)
            for kernel, width in zip(kernels, widths, strict=True)
        )
        self.bn = nn.BatchNorm2d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.silu(self.bn(torch.cat([branch(features) for branch in self.m], 1)))


def equal_shares(total: int, parts: int) -> list[int]:
    owners = [int(channel * (parts - 1e-6) / (total - 1)) for channel in range(total)]
    return [owners.count(part) for part in range(parts)]


def equal_cost_shares(total: int, kernels: Sequence[int]) -> list[int]:
    whole = sum(kernel**-2 for kernel in kernels)
    shares = [round(total * kernel**-2 / whole) for kernel in kernels]
    shares[0] += total - sum(shares)
    return shares
