"""Labels beside predictions, for a sample of a split."""

from collections.abc import Sequence

import numpy as np

from yolov5_dist.boxes import OBJECT, Floats, Integers
from yolov5_dist.datasets.split import Split
from yolov5_dist.evaluation.confusion import CONFIDENCE
from yolov5_dist.evaluation.matching import ImageScore
from yolov5_dist.images import Pixels, decode
from yolov5_dist.inference.letterbox import Letterbox
from yolov5_dist.reports.drawing import contact_sheet, draw_boxes, draw_caption, encode_picture
from yolov5_dist.reports.drawing_text import legible

SHEETS, IMAGES_PER_SHEET = 3, 8
CELL = (512, 384)
TITLE_HEIGHT = 20
MAX_CAPTIONS = 30  # more would hide the image


def sample_sheets(images: Sequence[ImageScore], split: Split, names: Sequence[str]) -> dict[str, bytes]:
    """JPEG files by name. Difficult and crowd boxes are grey."""
    chosen = range(min(len(images), SHEETS * IMAGES_PER_SHEET))
    sheets = {}
    for number, start in enumerate(chosen[::IMAGES_PER_SHEET], 1):
        indices = chosen[start : start + IMAGES_PER_SHEET]
        panels = [panel for index in indices for panel in panel_pair(images[index], split, index, names)]
        sheets[f"labels_and_predictions_{number}.jpg"] = encode_picture(
            contact_sheet(panels, min(len(panels), 4))
        )
    return sheets


def panel_pair(image: ImageScore, split: Split, index: int, names: Sequence[str]) -> list[Pixels]:
    letterbox = Letterbox.onto(tuple(split.sizes[index].tolist()), CELL)
    canvas = letterbox.apply(decode(split.encoded(index), long_side=max(letterbox.inner)))

    def panel(title: str, boxes: Floats, classes: Integers, endings: list[str]) -> Pixels:
        captions = [
            f"{legible(names[number], number)}{ending}" if number >= 0 and len(boxes) <= MAX_CAPTIONS else ""
            for number, ending in zip(classes.tolist(), endings, strict=True)
        ]
        header = np.full((TITLE_HEIGHT, CELL[0], 3), 255, np.uint8)
        draw_caption(header, title, (0, TITLE_HEIGHT), (255, 255, 255), 14)
        return np.vstack([header, draw_boxes(canvas, letterbox.to_canvas(boxes), classes, captions, 2)])

    labels, confident = image.labels, image.scores > CONFIDENCE
    classes = np.where(labels.kinds == OBJECT, labels.classes, -1)
    scores = [f" {score:.2f}" for score in image.scores[confident]]
    return [
        panel(f"Labels of {split.sources[index][-50:]}", labels.boxes, classes, [""] * len(labels)),
        panel(f"Predictions above {CONFIDENCE}", image.boxes[confident], image.classes[confident], scores),
    ]
