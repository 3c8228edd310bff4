"""The anchor-based detection head: `Detect` in a yaml."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from yolov5_dist.boxes import Floats

OBJECTNESS, FIRST_CLASS = 4, 5  # columns after centre x, centre y, width and height


class DetectionHead(nn.Module):
    anchors: Tensor  # (levels, anchors a level, 2), in units of each level's stride

    def __init__(self, widths: Sequence[int], class_count: int, anchors_per_level: int) -> None:
        super().__init__()
        self.fields = (anchors_per_level, FIRST_CLASS + class_count)
        self.strides: tuple[int, ...] = ()  # known once the network has been measured
        self.register_buffer("anchors", torch.zeros(len(widths), anchors_per_level, 2))
        self.m = nn.ModuleList(nn.Conv2d(width, math.prod(self.fields), 1) for width in widths)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        """Raw logits, (B, anchors, H, W, fields) a level."""
        # Splitting the channels while they are last keeps these views, and their gradients, channels-last.
        return [
            conv(features).permute(0, 2, 3, 1).unflatten(3, self.fields).permute(0, 3, 1, 2, 4)
            for conv, features in zip(self.m, levels, strict=True)
        ]

    @torch.no_grad()
    def add_priors(self) -> None:
        """Start from about 8 objects a level in an image of 640 pixels, and equally likely classes."""
        class_count = self.fields[1] - FIRST_CLASS
        for level, stride in enumerate(self.strides):
            bias = self.m.get_parameter(f"{level}.bias").view(self.fields)
            bias[:, OBJECTNESS] += math.log(8 / (640 / stride) ** 2)
            bias[:, FIRST_CLASS:] += math.log(0.6 / (class_count - 0.99999))

    def pixel_anchors(self) -> Floats:
        return (self.anchors.detach().float().cpu() * torch.tensor(self.strides)[:, None, None]).numpy()

    def set_pixel_anchors(self, anchors: Any) -> None:
        """Levels are reversed if their sizes run against the strides."""
        pixels = torch.tensor(anchors, dtype=torch.float32).view(self.anchors.shape)
        areas = pixels.prod(2).mean(1)
        if (areas[-1] - areas[0]) * (self.strides[-1] - self.strides[0]) < 0:
            pixels = pixels.flip(0)
        self.anchors.copy_(pixels / torch.tensor(self.strides)[:, None, None])

    def decode(self, raw: Sequence[Tensor]) -> Tensor:
        """(B, rows, fields) in float32: centre and size in pixels, then probabilities."""
        levels = []
        for logits, anchors, stride in zip(raw, self.anchors, self.strides, strict=True):
            rows, columns = (torch.arange(side, device=logits.device) for side in logits.shape[2:4])
            cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)
            levels.append(decode_logits(logits, cells, anchors[:, None, None], stride).flatten(1, 3))
        return torch.cat(levels, 1)

    def decode_likely(self, raw: Sequence[Tensor], threshold: float) -> list[Tensor]:
        """Each image's rows of `decode` whose objectness is above `threshold`; the rest cost nothing."""
        levels = []
        for logits, anchors, stride in zip(raw, self.anchors, self.strides, strict=True):
            likely = logits[..., OBJECTNESS].float().sigmoid() > threshold
            image, anchor, row, column = likely.nonzero(as_tuple=True)
            cells = torch.stack([column, row], -1)
            rows = decode_logits(logits[image, anchor, row, column], cells, anchors[anchor], stride)
            levels.append(rows.split(image.bincount(minlength=len(logits)).tolist()))
        return [torch.cat(parts) for parts in zip(*levels, strict=True)]


def decode_logits(logits: Tensor, cells: Tensor, anchors: Tensor, stride: int) -> Tensor:
    shift, scale, probabilities = logits.float().sigmoid().split([2, 2, logits.shape[-1] - 4], -1)
    centres = (2 * shift + (cells - 0.5)) * stride
    return torch.cat([centres, (scale * scale) * (4 * stride * anchors), probabilities], -1)
