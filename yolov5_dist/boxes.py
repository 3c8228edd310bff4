"""Boxes as arrays. Unless a name says otherwise they are x1, y1, x2, y2 in pixels of the upright image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]

# What a labelled box is. Only an OBJECT is a target; the others are neither a target nor background.
OBJECT, DIFFICULT, CROWD = 0, 1, 2


@dataclass(frozen=True)
class Labels:
    """Labelled boxes: `boxes` (N, 4) float32, `classes` (N,) int32 and `kinds` (N,) uint8."""

    boxes: Floats
    classes: Integers
    kinds: Integers

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return type(self)(self.boxes[rows], self.classes[rows], self.kinds[rows])

    @classmethod
    def joined(cls, parts: Sequence["Labels"]) -> Self:
        columns = zip(*((part.boxes, part.classes, part.kinds) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True)
class Detections:
    """One image's detections by falling score: `boxes` (N, 4); `scores`, `classes` and `names` (N,)."""

    boxes: Floats
    scores: Floats
    classes: Integers
    names: list[str]

    def __len__(self) -> int:
        return len(self.scores)


def to_centre_size(boxes: Floats) -> Floats:
    return np.concatenate([(boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]], axis=-1)


def to_corners(boxes: Floats) -> Floats:
    half = boxes[..., 2:] / 2
    return np.concatenate([boxes[..., :2] - half, boxes[..., :2] + half], axis=-1)


def clip(boxes: Floats, width: float, height: float) -> Floats:
    return np.minimum(np.maximum(boxes, 0), np.array([width, height, width, height], dtype=boxes.dtype))


def areas(boxes: Floats) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])
