"""Box sizes and positions as counts, which merge by addition and are the same size for any dataset."""

import io
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from yolov5_dist.boxes import Floats, Integers, to_centre_size

OCTAVES = 14  # sides from the image's long side down to 1/16,384 of it
BINS_PER_OCTAVE = 20
SIZE_BINS = OCTAVES * BINS_PER_OCTAVE + 1
POSITION_BINS = 24


@dataclass
class BoxHistogram:
    """`sizes[i, j]` counts boxes whose width and height are 2^(-i/20) and 2^(-j/20) of the long side."""

    sizes: Integers = field(default_factory=lambda: np.zeros((SIZE_BINS, SIZE_BINS), np.int64))
    centres: Integers = field(default_factory=lambda: np.zeros((POSITION_BINS, POSITION_BINS), np.int64))

    def add(self, boxes: Floats, image_sizes: Integers) -> None:
        """`image_sizes` (N, 2) holds the width and height of each box's image."""
        centred = to_centre_size(boxes)
        octaves = -np.log2(centred[:, 2:] / image_sizes.max(axis=1, keepdims=True))
        bins = np.rint(octaves * BINS_PER_OCTAVE).clip(0, SIZE_BINS - 1).astype(int)
        cells = (centred[:, :2] / image_sizes * POSITION_BINS).clip(0, POSITION_BINS - 1).astype(int)
        np.add.at(self.sizes, tuple(bins.T), 1)
        np.add.at(self.centres, tuple(cells.T), 1)

    def weighted_sizes(self, imgsz: int) -> tuple[Floats, Integers]:
        """Each occupied bin's width and height in pixels at that image size, and its count."""
        bins = np.argwhere(self.sizes)
        return imgsz * 2.0 ** (-bins / BINS_PER_OCTAVE), self.sizes[tuple(bins.T)]

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, sizes=self.sizes, centres=self.centres)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data)) as arrays:
            return cls(arrays["sizes"], arrays["centres"])
