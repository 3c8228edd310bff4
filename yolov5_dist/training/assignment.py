"""Which of the head's slots answer for which box.

This runs in the loader, on numpy, so the loss gets tensors of known size and never waits for the device.
A level's slots are numbered by image, row, column and anchor.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from yolov5_dist.boxes import OBJECT, Floats, Integers, Labels, to_centre_size

# A box claims the cell of its centre, and may claim those half a cell to the left, up, right and down.
NEIGHBOURS = np.array([[0, 0], [-0.5, 0], [0, -0.5], [0.5, 0], [0, 0.5]], dtype=np.float32)


class Targets(NamedTuple):
    """A row a claim, level after level."""

    slots: Tensor  # (C,)
    geometry: Tensor  # (C, 6): the box's centre from the cell's corner, its size, the anchor's; in cells
    classes: Tensor  # (C,)
    levels: Tensor  # (C,)
    counts: Tensor  # (levels,): claims on each level, as floats
    lengths: list[int]  # the same, for the host
    background: list[Tensor]  # for each level, False in the cells of ignored boxes; empty without any

    def to(self, device: torch.device) -> "Targets":
        tensors = [tensor.to(device, non_blocking=True) for tensor in (*self[:5], *self.background)]
        slots, geometry, classes, levels, counts, *background = tensors
        return Targets(slots, geometry, classes, levels, counts, self.lengths, background)


@dataclass(frozen=True)
class Assigner:
    anchors: Floats  # (levels, anchors, 2) in cells
    strides: tuple[int, ...]
    threshold: float

    def __call__(self, labels: Sequence[Labels], shape: tuple[int, int]) -> Targets:
        """`labels` holds each image's, in pixels of an input whose height and width are `shape`."""
        every = Labels.joined(labels)
        images = np.repeat(np.arange(len(labels)), [len(part) for part in labels])
        wanted = every.kinds == OBJECT
        boxes = to_centre_size(every.boxes[wanted])
        claims = [self.claims(level, boxes, images[wanted], shape) for level in range(len(self.strides))]
        slots, geometry, owners = (np.concatenate(column) for column in zip(*claims, strict=True))
        lengths = [len(level_slots) for level_slots, _, _ in claims]
        background = [
            uncovered(every.boxes[~wanted] / stride, images[~wanted], (len(labels), *grid(shape, stride)))
            for stride in (() if wanted.all() else self.strides)
        ]
        return Targets(
            slots=torch.from_numpy(slots),
            geometry=torch.from_numpy(geometry.astype(np.float32)),
            classes=torch.from_numpy(every.classes[wanted][owners].astype(np.int64)),
            levels=torch.from_numpy(np.repeat(np.arange(len(lengths)), lengths)),
            counts=torch.tensor(lengths, dtype=torch.float32),
            lengths=lengths,
            background=background,
        )

    def claims(
        self, level: int, pixel_boxes: Floats, images: Integers, shape: tuple[int, int]
    ) -> tuple[Integers, Floats, Integers]:
        """Each claim's slot, geometry and box number."""
        anchors, boxes = self.anchors[level], pixel_boxes / np.float32(self.strides[level])
        rows, columns = grid(shape, self.strides[level])
        centres, sizes = boxes[:, None, :2], boxes[:, None, 2:]
        fits = ((sizes < anchors * self.threshold) & (anchors < sizes * self.threshold)).all(axis=2)
        from_edges = np.concatenate([centres, np.array([columns, rows], np.float32) - centres], axis=2)[:, 0]
        leans = np.insert((from_edges % 1 < 0.5) & (from_edges > 1), 0, True, axis=1)
        owner, anchor, neighbour = np.nonzero(fits[:, :, None] & leans[:, None, :])
        cells = np.clip(
            (boxes[owner, :2] + NEIGHBOURS[neighbour]).astype(np.int64), 0, [columns - 1, rows - 1]
        )
        slots = ((images[owner] * rows + cells[:, 1]) * columns + cells[:, 0]) * len(anchors) + anchor
        return slots, np.hstack([boxes[owner, :2] - cells, boxes[owner, 2:], anchors[anchor]]), owner


def grid(shape: tuple[int, int], stride: int) -> tuple[int, int]:
    return shape[0] // stride, shape[1] // stride


def uncovered(cell_boxes: Floats, images: Integers, shape: tuple[int, int, int]) -> Tensor:
    """A cell can predict centres up to half a cell outside itself, so boxes grow by that much."""
    mask = np.ones(shape, dtype=bool)
    starts = np.maximum(cell_boxes[:, :2] - 0.5, 0).astype(int)
    ends = np.ceil(cell_boxes[:, 2:] + 0.5).astype(int)
    for image, (left, top), (right, bottom) in zip(images, starts, ends, strict=True):
        mask[image, top:bottom, left:right] = False
    return torch.from_numpy(mask.reshape(-1, 1))
