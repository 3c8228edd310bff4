"""The box, objectness and class losses, with no loop over targets and no wait for the device."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from yolov5_dist.boxes import OBJECT, Labels
from yolov5_dist.training.assignment import Targets
from yolov5_dist.training.hyperparameters import Hyperparameters

EPSILON = 1e-7
LARGEST_WEIGHT_RATIO = 10.0


def class_weights(labels: Labels, class_count: int, balance: float) -> Tensor:
    """Rare classes count more. The mean over the boxes is one, so the loss keeps its size."""
    counts = np.bincount(labels.classes[labels.kinds == OBJECT], minlength=class_count).clip(min=1)
    weights = ((counts.max() / counts) ** balance).clip(max=LARGEST_WEIGHT_RATIO)
    return torch.tensor(weights / np.average(weights, weights=counts), dtype=torch.float32)


class DetectionLoss:
    def __init__(
        self, hyp: Hyperparameters, weights: Tensor, levels: int, side: int, smoothing: float = 0.0
    ) -> None:
        """`weights` says how much a box of each class counts."""
        self.hyp, self.weights, self.smoothing = hyp, weights, smoothing
        gains = (hyp.box, hyp.obj * (side / 640) ** 2, hyp.cls * len(weights) / 80)
        self.gains = [gain * 3 / levels for gain in gains]
        self.level_weights = (4.0, 1.0, 0.4) if levels == 3 else (4.0, 1.0, 0.25, 0.06, *[0.02] * levels)

    def __call__(self, raw: Sequence[Tensor], targets: Targets, counts: Tensor, images: int) -> Tensor:
        """This rank's share of the box, objectness and class terms.

        `counts` (claims on each level) and `images` are those of the global batch, so that the shares of
        all ranks add up to what one process would get.
        """
        # The head's output is channels-last, so these are views.
        rows = [level.permute(0, 2, 3, 1, 4).reshape(-1, level.shape[-1]) for level in raw]
        slots = targets.slots.split(targets.lengths)
        # Unlike indexing, index_select adds up the gradients of repeated slots in a fixed order on a CPU.
        claimed = torch.cat(
            [level.index_select(0, slot) for level, slot in zip(rows, slots, strict=True)]
        ).float()
        weights = self.weights[targets.classes]
        shares = weights / counts.clamp(min=1)[targets.levels]

        squashed = claimed[:, :4].sigmoid() * 2
        predicted = torch.cat(
            [squashed[:, :2] - 0.5, squashed[:, 2:].square() * targets.geometry[:, 4:]], dim=1
        )
        overlaps = complete_iou(predicted, targets.geometry[:, :4])
        box = ((1 - overlaps) * shares).sum()

        objectness = torch.zeros_like(box)
        qualities, claim_weights = overlaps.detach().split(targets.lengths), weights.split(targets.lengths)
        for level, claims in enumerate(zip(slots, qualities, claim_weights, strict=True)):
            background = targets.background[level] if targets.background else None
            total = self.objectness(rows[level][:, 4].float(), *claims, background)
            objectness = objectness + total * (
                self.level_weights[level] / (images * raw[level].shape[1:4].numel())
            )

        classes = (self.classes(claimed[:, 5:], targets.classes) * shares).sum()
        return torch.stack(
            [term * gain for term, gain in zip((box, objectness, classes), self.gains, strict=True)]
        )

    def objectness(
        self, logits: Tensor, slots: Tensor, quality: Tensor, weights: Tensor, background: Tensor | None
    ) -> Tensor:
        """A slot that several boxes claim aims at its best overlap."""
        wanted = torch.zeros_like(logits).scatter_reduce_(0, slots, quality, "amax")
        counted = torch.ones_like(logits)
        if background is not None:
            counted.view(len(background), -1).mul_(background)
        counted.scatter_reduce_(0, slots, weights, "amax", include_self=False)
        return (self.cross_entropy(logits, wanted, self.hyp.obj_pw) * counted).sum()

    def classes(self, logits: Tensor, classes: Tensor) -> Tensor:
        if len(self.weights) == 1:
            return torch.zeros_like(logits[:, 0])
        wanted = torch.full_like(logits, self.smoothing / 2).scatter_(
            1, classes[:, None], 1 - self.smoothing / 2
        )
        return self.cross_entropy(logits, wanted, self.hyp.cls_pw).mean(dim=1)

    def cross_entropy(self, logits: Tensor, wanted: Tensor, positive_weight: float) -> Tensor:
        weight = None if positive_weight == 1 else logits.new_full((1,), positive_weight)
        losses = functional.binary_cross_entropy_with_logits(
            logits, wanted, pos_weight=weight, reduction="none"
        )
        if not self.hyp.fl_gamma:
            return losses
        # The floor keeps the gradient of a fractional power finite.
        error = torch.lerp(logits.sigmoid(), (-logits).sigmoid(), wanted).clamp(min=1e-12)
        return losses * (0.75 - 0.5 * wanted) * error.pow(self.hyp.fl_gamma)


def complete_iou(first: Tensor, second: Tensor) -> Tensor:
    """CIoU (Zheng et al., 2020) of pairs of boxes given as centre and size."""
    centre, size = first[:, :2], first[:, 2:]
    other_centre, other_size = second[:, :2], second[:, 2:]
    low, high = centre - size / 2, centre + size / 2
    other_low, other_high = other_centre - other_size / 2, other_centre + other_size / 2
    shared = area((high.minimum(other_high) - low.maximum(other_low)).clamp(min=0))
    iou = shared / (area(size) + area(other_size) - shared + EPSILON)
    diagonal = (high.maximum(other_high) - low.minimum(other_low)).square().sum(dim=1) + EPSILON
    distance = (centre - other_centre).square().sum(dim=1) / diagonal
    aspect = (slant(other_size) - slant(size)).square() * (4 / math.pi**2)
    return iou - distance - aspect * (aspect / (1 + EPSILON - iou + aspect)).detach()


def area(size: Tensor) -> Tensor:
    return size[:, 0] * size[:, 1]


def slant(size: Tensor) -> Tensor:
    return torch.atan2(size[:, 0], size[:, 1] + EPSILON)
