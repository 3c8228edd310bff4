"""The one image decoder."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from yolov5_dist.errors import InputError

Pixels = NDArray[Any]  # (height, width, 3) uint8 RGB


class UnreadableImageError(InputError):
    """Says why the bytes are no usable image; the caller adds the file's name."""


def decode(data: bytes | memoryview, *, long_side: int | None = None) -> Pixels:
    """Upright 8-bit RGB. Given `long_side`, a large JPEG may come back smaller, but never below that."""
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB) if len(data) else None
    if pixels is None:
        raise UnreadableImageError("not an image")
    return pixels


def upright_size(data: bytes | memoryview) -> tuple[int, int]:
    """The full width and height after EXIF rotation."""
    height, width = decode(data).shape[:2]
    return width, height
