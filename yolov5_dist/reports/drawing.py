"""Boxes and captions on images."""

import colorsys
import math
from collections.abc import Sequence

import cv2
import numpy as np

from yolov5_dist.boxes import Floats, Integers
from yolov5_dist.images import Pixels
from yolov5_dist.inference.letterbox import Letterbox
from yolov5_dist.reports.drawing_text import text_mask

GOLDEN_RATIO = (5**0.5 - 1) / 2
MAX_CAPTION_LENGTH = 60
MAX_SHEET_SIDE = 2560
GUTTER = 4

Colour = tuple[int, int, int]


def class_colour(number: int) -> Colour:
    """Neighbouring classes get distant hues. A negative number is grey."""
    hue = (0.58 + number * GOLDEN_RATIO) % 1
    red, green, blue = colorsys.hsv_to_rgb(hue, 0.85, 1) if number >= 0 else (0.7, 0.7, 0.7)
    return int(255 * red), int(255 * green), int(255 * blue)


def draw_boxes(
    pixels: Pixels,
    boxes: Floats,
    classes: Integers | Sequence[int],
    captions: Sequence[str],
    thickness: int | None = None,
) -> Pixels:
    """A copy with the boxes on it. Earlier boxes lie on top, and an empty caption is left out."""
    picture = np.array(pixels, order="C")
    side = max(picture.shape[:2])
    thickness = thickness or math.ceil(side / 450)
    font_size = max(round(side / 42), 11)
    rows = list(zip(np.rint(boxes).astype(int).tolist(), map(int, classes), captions, strict=True))[::-1]
    for (left, top, right, bottom), number, _ in rows:
        cv2.rectangle(picture, (left, top), (right, bottom), class_colour(number), thickness)
    for (left, top, _, _), number, caption in rows:
        if caption:
            draw_caption(picture, caption, (left - thickness // 2, top), class_colour(number), font_size)
    return picture


def draw_caption(picture: Pixels, text: str, corner: tuple[int, int], colour: Colour, font_size: int) -> None:
    """A filled tag whose lower left is at `corner`, moved inside the picture if need be."""
    if len(text) > MAX_CAPTION_LENGTH:
        text = f"{text[: MAX_CAPTION_LENGTH - 10]}…{text[-9:]}"
    mask = text_mask(text, font_size)[: picture.shape[0], : picture.shape[1]]
    height, width = mask.shape
    left = min(max(corner[0], 0), picture.shape[1] - width)
    top = min(max(corner[1] - height, 0), picture.shape[0] - height)
    ink = 0 if np.dot(colour, (0.299, 0.587, 0.114)) > 140 else 255
    picture[top : top + height, left : left + width] = colour + mask[..., None] / 255 * (
        ink - np.array(colour)
    )


def contact_sheet(pictures: Sequence[Pixels], columns: int | None = None) -> Pixels:
    """The pictures in a grid of equal cells, row by row."""
    columns = columns or math.ceil(math.sqrt(len(pictures)))
    rows = math.ceil(len(pictures) / columns)
    height, width = (max(picture.shape[axis] for picture in pictures) for axis in (0, 1))
    gain = min(1, MAX_SHEET_SIDE / max(columns * width, rows * height))
    width, height = math.ceil(width * gain), math.ceil(height * gain)
    sheet = np.full((rows, height + GUTTER, columns, width + GUTTER, 3), 255, np.uint8)
    for position, picture in enumerate(pictures):
        cell = Letterbox.onto(picture.shape[1::-1], (width, height)).apply(picture)
        sheet[position // columns, :height, position % columns, :width] = cell
    return sheet.reshape(rows * (height + GUTTER), -1, 3)[:-GUTTER, :-GUTTER].copy()


def encode_picture(pixels: Pixels, suffix: str = ".jpg") -> bytes:
    return cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()
