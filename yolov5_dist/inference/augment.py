"""Test-time augmentation: two further passes, smaller and one of them mirrored."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from yolov5_dist.model.network import Network

FILL = 0.447

Forward = Callable[[Tensor], list[Tensor]]


def augmented_rows(network: Network, forward: Forward, images: Tensor, raw: list[Tensor]) -> Tensor:
    """Decoded rows of all three passes, in the frame of `images`, whose own logits are `raw`."""
    strides = network.strides
    # The largest view is poor at the largest objects, and the smallest view at the smallest.
    coarsest, finest = (max(strides), min(strides)) if len(set(strides)) > 1 else (0, 0)
    plain = decoded_without(network, raw, coarsest)
    mirrored = shrunk_rows(network, forward, images.flip(3), 0.83, 0)
    mirrored[..., 0] = images.shape[3] - mirrored[..., 0]
    return torch.cat([plain, mirrored, shrunk_rows(network, forward, images, 0.67, finest)], 1)


def shrunk_rows(network: Network, forward: Forward, images: Tensor, scale: float, skipped: int) -> Tensor:
    height, width = (side * scale for side in images.shape[2:])
    shrunk = nn.functional.interpolate(images, (int(height), int(width)), mode="bilinear")
    step = network.size_multiple
    right, bottom = (math.ceil(side / step) * step - int(side) for side in (width, height))
    padded = nn.functional.pad(shrunk, (0, right, 0, bottom), value=FILL)
    rows = decoded_without(network, forward(padded), skipped)
    rows[..., :4] /= scale
    return rows


def decoded_without(network: Network, raw: list[Tensor], skipped_stride: int) -> Tensor:
    levels = zip(raw, network.strides, strict=True)
    return network.head.decode(
        [logits[:, :, :0] if at == skipped_stride else logits for logits, at in levels]
    )
