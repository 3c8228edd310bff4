"""Blocks built from convolution units. Children's names are fixed by weight files."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from yolov5_dist.model.convolutions import ConvUnit, GhostConv, depthwise

# A branch's gradient is a slice of the joined one. On slices of fewer channels than this, torch's CPU kernels
# work a value at a time, and SiLU's gradient takes four times as long as with a copy first.
VECTOR_CHANNELS = 64


class Residual(nn.Module):
    """Two units in a row, with the input added where that is wanted and the widths allow it."""

    def __init__(self, first: ConvUnit, second: ConvUnit, shortcut: bool) -> None:
        super().__init__()
        self.cv1, self.cv2 = first, second
        self.adds_input = shortcut and first.conv.in_channels == second.conv.out_channels

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.cv2(self.cv1(features))
        return features + change if self.adds_input else change


def bottleneck(
    inputs: int, outputs: int, shortcut: bool = True, groups: int = 1, expansion: float = 0.5
) -> Residual:
    hidden = int(outputs * expansion)
    return Residual(ConvUnit(inputs, hidden), ConvUnit(hidden, outputs, 3, groups=groups), shortcut)


def cross_conv(
    inputs: int,
    outputs: int,
    kernel: int = 3,
    stride: int = 1,
    groups: int = 1,
    expansion: float = 1.0,
    shortcut: bool = False,
) -> Residual:
    hidden = int(outputs * expansion)
    across = ConvUnit(inputs, hidden, (1, kernel), (1, stride))
    return Residual(across, ConvUnit(hidden, outputs, (kernel, 1), (stride, 1), groups=groups), shortcut)


class GhostBottleneck(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__()
        hidden = outputs // 2

        def shrink(width: int) -> nn.Module:
            return depthwise(width, width, kernel, stride, activation=False) if stride == 2 else nn.Identity()

        self.conv = nn.Sequential(
            GhostConv(inputs, hidden), shrink(hidden), GhostConv(hidden, outputs, activation=False)
        )
        projection = [shrink(inputs), ConvUnit(inputs, outputs, activation=False)] if stride == 2 else []
        self.shortcut = nn.Sequential(*projection)

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = self.conv(features) + self.shortcut(features)
        return result


class PoolingPyramid(nn.Module):
    """Max-pools at several sizes. If `chained`, each pool takes the one before it, which costs less."""

    def __init__(self, inputs: int, outputs: int, kernels: Sequence[int], chained: bool) -> None:
        super().__init__()
        self.cv1 = ConvUnit(inputs, inputs // 2)
        self.cv2 = ConvUnit(inputs // 2 * (len(kernels) + 1), outputs)
        self.kernels, self.chained = tuple(kernels), chained

    def forward(self, features: Tensor) -> Tensor:
        scales = [self.cv1(features)]
        for kernel in self.kernels:
            scales.append(nn.functional.max_pool2d(scales[-1 if self.chained else 0], kernel, 1, kernel // 2))
        result: Tensor = self.cv2(torch.cat(scales, 1))
        return result


def spp(inputs: int, outputs: int, kernels: Sequence[int] = (5, 9, 13)) -> PoolingPyramid:
    return PoolingPyramid(inputs, outputs, kernels, chained=False)


def sppf(inputs: int, outputs: int, kernel: int = 5) -> PoolingPyramid:
    return PoolingPyramid(inputs, outputs, [kernel] * 3, chained=True)


class AttentionLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.q, self.k, self.v = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.ma = nn.MultiheadAttention(width, 4)
        self.fc1, self.fc2 = (nn.Linear(width, width, bias=False) for _ in range(2))

    def forward(self, tokens: Tensor) -> Tensor:
        attended, _ = self.ma(self.q(tokens), self.k(tokens), self.v(tokens), need_weights=False)
        tokens = tokens + attended
        result: Tensor = tokens + self.fc2(self.fc1(tokens))
        return result


class PixelTransformer(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)
        self.tr = nn.Sequential(*(AttentionLayer(width) for _ in range(depth)))

    def forward(self, features: Tensor) -> Tensor:
        tokens = features.flatten(2).permute(2, 0, 1)
        result: Tensor = self.tr(tokens + self.linear(tokens))
        return result.permute(1, 2, 0).reshape(features.shape)


class DenseGradient(torch.autograd.Function):
    """Changes nothing but how the gradient lies in memory."""

    @staticmethod
    def forward(_: Any, features: Tensor) -> Tensor:
        return features.view_as(features)

    @staticmethod
    def backward(_: Any, *gradients: Tensor) -> Tensor:
        return gradients[0].contiguous(memory_format=torch.channels_last)


class CrossStage(nn.Module):
    """The C3 family: one branch goes through `core`, the other goes round it, and a unit merges them."""

    def __init__(self, inputs: int, outputs: int, expansion: float, core: Callable[[int], nn.Module]) -> None:
        super().__init__()
        hidden = int(outputs * expansion)
        self.cv1, self.cv2 = ConvUnit(inputs, hidden), ConvUnit(inputs, hidden)
        self.cv3 = ConvUnit(2 * hidden, outputs)
        self.m = core(hidden)

    def forward(self, features: Tensor) -> Tensor:
        branches = [self.m(self.cv1(features)), self.cv2(features)]
        if self.training and features.is_cpu and self.cv2.conv.out_channels < VECTOR_CHANNELS:
            branches = [DenseGradient.apply(branch) for branch in branches]
        result: Tensor = self.cv3(torch.cat(branches, 1))
        return result


Core = Callable[[int, int, bool, int], nn.Module]  # from width, depth, shortcut and groups


def bottleneck_core(width: int, depth: int, shortcut: bool, groups: int) -> nn.Module:
    return nn.Sequential(*(bottleneck(width, width, shortcut, groups, 1.0) for _ in range(depth)))


def cross_core(width: int, depth: int, shortcut: bool, groups: int) -> nn.Module:
    return nn.Sequential(*(cross_conv(width, width, groups=groups, shortcut=shortcut) for _ in range(depth)))


def ghost_core(width: int, depth: int, *_: Any) -> nn.Module:
    return nn.Sequential(*(GhostBottleneck(width, width) for _ in range(depth)))


def transformer_core(width: int, depth: int, *_: Any) -> nn.Module:
    return PixelTransformer(width, depth)


def cross_stage_around(core: Core) -> Callable[..., CrossStage]:
    def cross_stage(
        inputs: int, outputs: int, depth: int, shortcut: bool = True, groups: int = 1, expansion: float = 0.5
    ) -> CrossStage:
        return CrossStage(inputs, outputs, expansion, lambda width: core(width, depth, shortcut, groups))

    return cross_stage


def cross_stage_spp(
    inputs: int,
    outputs: int,
    kernels: Sequence[int] = (5, 9, 13),
    _depth: int = 1,
    _shortcut: bool = True,
    _groups: int = 1,
    expansion: float = 0.5,
) -> CrossStage:
    return CrossStage(inputs, outputs, expansion, lambda width: spp(width, width, kernels))


class BottleneckCSP(nn.Module):
    """C3's forerunner, which normalises the two branches together."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        depth: int,
        shortcut: bool = True,
        groups: int = 1,
        expansion: float = 0.5,
    ) -> None:
        super().__init__()
        hidden = int(outputs * expansion)
        self.cv1, self.cv4 = ConvUnit(inputs, hidden), ConvUnit(2 * hidden, outputs)
        self.cv2, self.cv3 = (nn.Conv2d(width, hidden, 1, bias=False) for width in (inputs, hidden))
        self.m = bottleneck_core(hidden, depth, shortcut, groups)
        self.bn = nn.BatchNorm2d(2 * hidden)
        self.act: nn.Module = nn.SiLU()

    def forward(self, features: Tensor) -> Tensor:
        branches = [self.cv3(self.m(self.cv1(features))), self.cv2(features)]
        result: Tensor = self.cv4(self.act(self.bn(torch.cat(branches, 1))))
        return result


class Concat(nn.Module):
    def __init__(self, dimension: int = 1) -> None:
        super().__init__()
        if dimension != 1:
            raise ValueError("only channels, dimension 1, can be joined")

    def forward(self, parts: list[Tensor]) -> Tensor:
        return torch.cat(parts, 1)


class SpaceToDepth(nn.Module):
    """`Contract` in a yaml. Unlike in `pixel_unshuffle`, the source channel varies fastest."""

    def __init__(self, gain: int = 2) -> None:
        super().__init__()
        self.gain = gain

    def forward(self, features: Tensor) -> Tensor:
        patches: Tensor = features.unflatten(3, (-1, self.gain)).unflatten(2, (-1, self.gain))
        return patches.permute(0, 3, 5, 1, 2, 4).flatten(1, 3)


class DepthToSpace(SpaceToDepth):
    """`Expand` in a yaml."""

    def forward(self, features: Tensor) -> Tensor:
        patches: Tensor = features.unflatten(1, (self.gain, self.gain, -1))
        return patches.permute(0, 3, 4, 1, 5, 2).flatten(4, 5).flatten(2, 3)
