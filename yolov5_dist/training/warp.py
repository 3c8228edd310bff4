"""Placing images on a canvas and warping it, with their boxes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolov5_dist.boxes import OBJECT, Floats, Labels, areas, clip
from yolov5_dist.images import Pixels
from yolov5_dist.inference.letterbox import FILL
from yolov5_dist.training.hyperparameters import Hyperparameters

CORNERS = np.array([0, 2, 2, 0, 1, 1, 3, 3])  # the columns of a box that hold its four x, then its four y


class Tile(NamedTuple):
    pixels: Pixels
    labels: Labels  # in the tile's pixels
    left: int
    top: int

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]


class Warp(NamedTuple):
    matrix: Floats  # (3, 3), from canvas to output; pixel i covers i to i + 1
    zoom: float
    canvas: tuple[int, int]  # width and height


def shift(x: float, y: float) -> Floats:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], dtype=np.float64)


def random_warp(
    canvas: tuple[int, int],
    output: tuple[int, int],
    scale: float,
    hyp: Hyperparameters,
    random: np.random.Generator,
) -> Warp:
    """`scale` takes the images' size to this step's."""
    tilt_x, tilt_y, turn, zoom, shear_x, shear_y, move_x, move_y = random.uniform(-1, 1, 8).tolist()
    zoom = scale * (1 + zoom * hyp.scale)
    cosine, sine = (zoom * function(math.radians(turn * hyp.degrees)) for function in (math.cos, math.sin))
    shear_x, shear_y = (math.tan(math.radians(share * hyp.shear)) for share in (shear_x, shear_y))
    matrix = (
        shift((0.5 + move_x * hyp.translate) * output[0], (0.5 + move_y * hyp.translate) * output[1])
        @ np.array([[1, shear_x, 0], [shear_y, 1, 0], [0, 0, 1]])
        @ np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])
        @ np.array([[1, 0, 0], [0, 1, 0], [tilt_x * hyp.perspective, tilt_y * hyp.perspective, 1]])
        @ shift(-canvas[0] / 2, -canvas[1] / 2)
    )
    return Warp(matrix, zoom, canvas)


def flipped(warp: Warp, output: tuple[int, int], across: bool, down: bool) -> Warp:
    mirror = shift(output[0] * across, output[1] * down) * [-1 if across else 1, -1 if down else 1, 1]
    return warp._replace(matrix=mirror @ warp.matrix)


def bounds(boxes: Floats, matrix: Floats) -> Floats:
    """The upright boxes around the warped corners."""
    # The boxes run along the last axis, since NumPy is slow over short ones.
    points = matrix[:, :2] @ boxes.T[CORNERS].reshape(2, -1) + matrix[:, 2:]
    # A corner past the horizon of a strong perspective lands far outside, not on the other side.
    points = (points[:2] / np.maximum(points[2], 1e-6)).reshape(2, 4, -1)
    return np.concatenate([points.min(axis=1), points.max(axis=1)]).T


def painted(tiles: Sequence[Tile], warp: Warp, output: tuple[int, int]) -> Pixels:
    """Only the part of the canvas that the output shows is put together."""
    seen = bounds(np.array([[0.0, 0.0, *output]]), np.asarray(cv2.invert(warp.matrix)[1], float))
    left, top, right, bottom = clip(seen + np.array([-2, -2, 2, 2]), *warp.canvas)[0].astype(int).tolist()
    # OpenCV warps four channels with a repeated edge in 60% of the time of three with a constant border.
    # A frame of one pixel makes that edge the fill.
    window = np.full((bottom - top + 2, right - left + 2, 4), FILL, np.uint8)
    for tile in tiles:
        paste(tile.pixels, window[1:-1, 1:-1], tile.left - left, tile.top - top)
    # OpenCV counts from pixel centres, and boxes from pixel edges.
    matrix = shift(-0.5, -0.5) @ warp.matrix @ shift(left - 0.5, top - 0.5)
    if matrix[2, :2].any():
        warped = cv2.warpPerspective(window, matrix, output, borderMode=cv2.BORDER_REPLICATE)
    else:
        warped = cv2.warpAffine(window, matrix[:2], output, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(cv2.cvtColor(warped, cv2.COLOR_RGBA2RGB))


def paste(pixels: Pixels, window: Pixels, x: int, y: int) -> None:
    """What falls outside the four-channel `window` is cut off."""
    part = pixels[max(-y, 0) : max(window.shape[0] - y, 0), max(-x, 0) : max(window.shape[1] - x, 0)]
    if part.size:
        place = window[max(y, 0) :, max(x, 0) :][: part.shape[0], : part.shape[1]]
        cv2.cvtColor(part, cv2.COLOR_RGB2RGBA, dst=place)


def warped_labels(tiles: Sequence[Tile], warp: Warp, output: tuple[int, int]) -> Labels:
    """Drops the objects of which too little is left to learn from."""
    labels = Labels.joined([tile.labels for tile in tiles])
    corners = np.repeat(
        [(tile.left, tile.top) * 2 for tile in tiles], [len(tile.labels) for tile in tiles], axis=0
    )
    placed = clip(labels.boxes + corners, *warp.canvas)
    boxes = clip(bounds(placed, warp.matrix), *output)
    widths, heights = boxes.T[2:] - boxes.T[:2]
    short, long, before = np.minimum(widths, heights), np.maximum(widths, heights), areas(placed)
    learnable = (short > 2) & (long < 100 * short) & (short * long > 0.1 * warp.zoom**2 * before)
    kept = np.where(labels.kinds == OBJECT, learnable, short > 0) & (before > 0)
    return Labels(boxes.astype(np.float32, order="C"), labels.classes, labels.kinds)[kept]
