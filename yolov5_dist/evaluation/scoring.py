"""Running a detector over a split."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

from yolov5_dist.boxes import Integers, Labels
from yolov5_dist.datasets.split import Split
from yolov5_dist.errors import InputError
from yolov5_dist.evaluation.matching import ImageScore, score_image
from yolov5_dist.evaluation.settings import ScoringSettings
from yolov5_dist.images import Pixels, decode
from yolov5_dist.inference.detector import Detector, Frame
from yolov5_dist.inference.letterbox import Size
from yolov5_dist.inference.nms import Selection
from yolov5_dist.progress import SILENT, Progress

USUAL_MAX_DETECTIONS = 300
DEFAULTS = ScoringSettings()

OnBatch = Callable[[list[Tensor], list[Labels], tuple[int, int]], None]


def score_images(
    detector: Detector,
    split: Split,
    class_names: Sequence[str],
    indices: Sequence[int],
    settings: ScoringSettings = DEFAULTS,
    *,
    load: Callable[[int], Pixels] | None = None,
    on_batch: OnBatch | None = None,
    progress: Progress = SILENT,
) -> list[ImageScore]:
    """A record for each of `indices`, numbered like `class_names`, to which classes are matched by name.

    load: gives an image at any scale, for instance from a cache.
    on_batch: gets a batch's raw levels, its labels in canvas pixels, and the canvas's height and width.
    """
    numbers = matched_classes(detector.names, class_names)
    selection = Selection(
        conf=settings.conf_thres,
        iou=settings.iou_thres,
        max_det=settings.max_det or max(USUAL_MAX_DETECTIONS, 2 * most_boxes(split)),
        classes=None if (numbers >= 0).all() else np.flatnonzero(numbers >= 0).tolist(),
        agnostic=len(class_names) == 1,  # several of the model's classes may stand for the one
        multi_label=True,
    )

    def size_of(index: int) -> Size:
        width, height = split.sizes[index].tolist()
        return width, height

    def observe(frames: Sequence[Frame[int]], raw: list[Tensor]) -> None:
        if on_batch:
            labels = [on_canvas(split.labels(frame.item), frame) for frame in frames]
            on_batch(raw, labels, frames[0].canvas.shape[:2])

    by_shape = sorted(set(indices), key=lambda index: (detector.letterbox(size_of(index)).canvas, index))
    read = load or (lambda index: decode(split.encoded(index)))
    records = {}
    for frame in detector.stream(by_shape, read, selection, size_of=size_of, observe=observe):
        if isinstance(frame, InputError):
            raise frame
        found = frame.detections
        labels = split.labels(frame.item)
        records[frame.item] = score_image(found.boxes, found.scores, numbers[found.classes], labels)
        progress.advance("Scoring", len(records), len(by_shape))
    return [records[index] for index in indices]


def matched_classes(model_names: Sequence[str], class_names: Sequence[str]) -> Integers:
    """For each of a model's classes, its number among `class_names`, or -1. Letter case only breaks ties."""
    numbers = {name: number for number, name in enumerate(class_names)}
    loose = {name.casefold(): number for name, number in numbers.items() if name not in model_names}
    return np.array([numbers.get(name, loose.get(name.casefold(), -1)) for name in model_names], np.int32)


def most_boxes(split: Split) -> int:
    return int(np.diff(split.label_offsets).max(initial=0))


def on_canvas(labels: Labels, frame: Frame[int]) -> Labels:
    return Labels(frame.letterbox.to_canvas(labels.boxes), labels.classes, labels.kinds)
