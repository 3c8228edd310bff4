"""The one letterbox: fitting an image into the network's input, and mapping boxes both ways."""

from dataclasses import dataclass

import cv2
import numpy as np

from yolov5_dist.boxes import Floats, clip
from yolov5_dist.images import Pixels

FILL = 114

Size = tuple[int, int]  # width and height


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def scaled_size(size: Size, gain: float) -> Size:
    return max(round(size[0] * gain), 1), max(round(size[1] * gain), 1)


def resize(pixels: Pixels, size: Size) -> Pixels:
    """Bilinear. An image that has the size already is returned as it is."""
    return pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)


def resize_long_side(pixels: Pixels, long_side: int, size: Size | None = None) -> Pixels:
    """`size` is the full image's, if `pixels` is a reduced copy."""
    size = size or (pixels.shape[1], pixels.shape[0])
    return resize(pixels, scaled_size(size, long_side / max(size)))


@dataclass(frozen=True)
class Letterbox:
    """An image of size `original`, resized to `inner` and centred on `canvas`."""

    original: Size
    inner: Size
    canvas: Size

    @classmethod
    def onto(cls, original: Size, canvas: Size) -> "Letterbox":
        gain = min(canvas[0] / original[0], canvas[1] / original[1])
        return cls(original, scaled_size(original, gain), canvas)

    @classmethod
    def minimal(cls, original: Size, long_side: int, multiple: int) -> "Letterbox":
        """The smallest canvas whose sides are multiples of `multiple`."""
        width, height = scaled_size(original, long_side / max(original))
        return cls(original, (width, height), (round_up(width, multiple), round_up(height, multiple)))

    @property
    def corner(self) -> Size:
        return (self.canvas[0] - self.inner[0]) // 2, (self.canvas[1] - self.inner[1]) // 2

    def apply(self, pixels: Pixels) -> Pixels:
        """A new array. `pixels` may be the image at any scale."""
        left, top = self.corner
        right, bottom = self.canvas[0] - self.inner[0] - left, self.canvas[1] - self.inner[1] - top
        inner = resize(pixels, self.inner)
        return cv2.copyMakeBorder(inner, top, bottom, left, right, cv2.BORDER_CONSTANT, value=(FILL,) * 3)

    def gain_and_offset(self) -> tuple[Floats, Floats]:
        gain = np.divide(self.inner * 2, self.original * 2, dtype=np.float32)
        return gain, np.array(self.corner * 2, np.float32)

    def to_canvas(self, boxes: Floats) -> Floats:
        gain, offset = self.gain_and_offset()
        return boxes * gain + offset

    def to_original(self, boxes: Floats) -> Floats:
        gain, offset = self.gain_and_offset()
        return clip((boxes - offset) / gain, *self.original)
