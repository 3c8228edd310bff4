"""A picture of a training batch as the network gets it."""

from collections.abc import Sequence

import numpy as np

from yolov5_dist.boxes import OBJECT, Labels
from yolov5_dist.images import Pixels
from yolov5_dist.reports.drawing import contact_sheet, draw_boxes, encode_picture

MAX_SAMPLES = 16
MAX_CAPTIONS = 20


def samples_picture(images: Pixels, labels: Sequence[Labels], names: Sequence[str]) -> bytes:
    """A JPEG. Ignored boxes are grey, and a crowded sample has no captions."""
    pictures = []
    for pixels, own in zip(images[:MAX_SAMPLES], labels, strict=False):
        captions = [names[number] if len(own) <= MAX_CAPTIONS else "" for number in own.classes]
        pictures.append(
            draw_boxes(pixels, own.boxes, np.where(own.kinds == OBJECT, own.classes, -1), captions)
        )
    return encode_picture(contact_sheet(pictures))
