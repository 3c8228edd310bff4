"""Detections in the forms that other tools read."""

import numpy as np

from yolov5_dist.boxes import Floats, Integers, clip, to_centre_size, to_corners
from yolov5_dist.images import Pixels
from yolov5_dist.inference.letterbox import Size

CROP_GAIN, CROP_MARGIN = 1.02, 10


def label_rows(boxes: Floats, classes: Integers, scores: Floats | None, size: Size) -> bytes:
    """`class cx cy w h [score]`, normalised. Detections come by falling score and are written by rising."""
    columns = [to_centre_size(boxes.astype(np.float64)) / (size * 2), *([] if scores is None else [scores])]
    rows = zip(classes.tolist()[::-1], np.column_stack(columns).tolist()[::-1], strict=True)
    return "".join(f"{number} {' '.join(f'{value:g}' for value in row)}\n" for number, row in rows).encode()


def crop(pixels: Pixels, box: Floats) -> Pixels:
    """The box with a little of its surroundings."""
    widened = to_centre_size(box) * (1, 1, CROP_GAIN, CROP_GAIN) + (0, 0, CROP_MARGIN, CROP_MARGIN)
    left, top, right, bottom = clip(to_corners(widened), *pixels.shape[1::-1]).astype(int).tolist()
    return pixels[top:bottom, left:right]
