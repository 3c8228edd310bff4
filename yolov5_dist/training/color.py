"""Random colour changes. They fill a second array, since OpenCV copies one that it transforms in place."""

import math

import cv2
import numpy as np

from yolov5_dist.images import Pixels
from yolov5_dist.training.hyperparameters import Hyperparameters

# Projects a colour onto the grey axis, and turns it a quarter about that axis.
TO_GREY = np.full((3, 3), 1 / 3)
QUARTER_TURN = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)


def jitter_color(pixels: Pixels, output: Pixels, hyp: Hyperparameters, random: np.random.Generator) -> None:
    ranges = np.array([hyp.hsv_h, hyp.hsv_s, hyp.hsv_v])
    if not ranges.any():
        output[:] = pixels
        return
    gains = 1 + random.uniform(-1, 1, 3) * ranges
    if hyp.linear_color:
        cv2.transform(pixels, color_matrix(*gains), dst=output)
    else:
        scale_hsv(pixels, output, *gains)


def scale_hsv(pixels: Pixels, output: Pixels, hue: float, saturation: float, value: float) -> None:
    hsv = cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV)
    if hue * 179 > 255:
        hsv[..., 0] = hsv[..., 0] * hue % 180
        hue = 1
    # A diagonal transform saturates as a lookup table would, at a sixth of the cost. Hues from 180 to 255
    # wrap in the conversion back.
    cv2.cvtColor(cv2.transform(hsv, np.diag([hue, saturation, value])), cv2.COLOR_HSV2RGB, dst=output)


def color_matrix(hue: float, saturation: float, value: float) -> Pixels:
    """Turns every hue as far as the gain would turn the middle one, and scales the distance from grey."""
    angle = (hue - 1) * math.pi
    chroma = math.cos(angle) * (np.eye(3) - TO_GREY) + math.sin(angle) * QUARTER_TURN
    matrix: Pixels = value * (TO_GREY + saturation * chroma)
    return matrix
