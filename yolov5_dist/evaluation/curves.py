"""Each class's detections ranked over a whole set of images, and the curves that follow from that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from yolov5_dist.boxes import OBJECT, Floats, Integers, Labels
from yolov5_dist.evaluation.matching import ImageScore, counted_lanes, unpack

RECALL_STEPS = np.linspace(0, 1, 101)
CONFIDENCES = np.linspace(0, 1, 1000)
SMOOTHING_WIDTH = 101


@dataclass(frozen=True)
class Ranking:
    """One class: its detections by falling score, and its objects."""

    class_number: int
    scores: Floats
    hits: Integers
    ignored: Integers
    images: Integers  # of each detection
    label_images: Integers
    label_lanes: Integers

    def average_precisions(self, weights: Floats, lane_count: int) -> Floats:
        """COCO's AP, (R, lanes), where image i counts `weights[r, i]` times; NaN without objects."""
        objects = weights[:, self.label_images] @ unpack(self.label_lanes, lane_count).T
        # Precision peaks at hits, so the other detections matter only through their running totals.
        lane_mask = (1 << lane_count) - 1
        events = np.flatnonzero((self.hits | self.ignored) & lane_mask)
        events = events[events <= np.flatnonzero(self.hits & lane_mask).max(initial=-1)]
        drawn = weights[:, self.images[: events.max(initial=-1) + 1]]
        seen, drawn = drawn.cumsum(axis=1)[:, None, events], drawn[:, None, events]
        found = (drawn * unpack(self.hits[events], lane_count)).cumsum(axis=2)
        judged = seen - (drawn * unpack(self.ignored[events], lane_count)).cumsum(axis=2)
        precision = envelope(found / np.maximum(judged, 1))
        steps_reached = np.searchsorted(RECALL_STEPS, found / np.maximum(objects, 1)[..., None], side="right")
        area = (precision * np.diff(steps_reached, axis=2, prepend=0)).sum(axis=2) / len(RECALL_STEPS)
        return np.where(objects > 0, area, np.nan)

    def operating_points(self) -> tuple[Floats, Floats, Floats]:
        """Score, precision and recall after each detection, at IoU 0.5."""
        judged = self.ignored & 1 == 0
        found = np.cumsum(self.hits[judged] & 1)
        return self.scores[judged], found / np.arange(1, len(found) + 1), found / len(self.label_images)

    def by_confidence(self) -> Floats:
        """Precision and recall at each of `CONFIDENCES`, (2, 1000)."""
        scores, precision, recall = self.operating_points()
        if not len(scores):
            return np.zeros((2, len(CONFIDENCES)))
        return np.stack(
            [
                np.interp(-CONFIDENCES, -scores, precision, left=1),
                np.interp(-CONFIDENCES, -scores, recall, left=0),
            ]
        )

    def by_recall(self) -> Floats:
        """The best precision at each of `RECALL_STEPS` or beyond."""
        _, precision, recall = self.operating_points()
        return np.append(envelope(precision), 0)[np.searchsorted(recall, RECALL_STEPS)]


def envelope(precision: Floats) -> Floats:
    return np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]


def rankings(images: Sequence[ImageScore]) -> Iterator[Ranking]:
    """One for each class that has objects. Equal scores keep the images' order, as in pycocotools."""
    if not images:
        return
    scores, classes, hits, ignored = (
        np.concatenate([getattr(image, column) for image in images])
        for column in ("scores", "classes", "hits", "ignored")
    )
    labels = Labels.joined([image.labels for image in images])
    owners = np.repeat(np.arange(len(images)), [len(image.scores) for image in images])
    label_owners = np.repeat(np.arange(len(images)), [len(image.labels) for image in images])
    label_lanes = counted_lanes(labels)
    detections = rows_by_class(classes)
    for number, rows in rows_by_class(np.where(labels.kinds == OBJECT, labels.classes, -1)).items():
        if number >= 0:
            ranked = detections.get(number, rows[:0])
            ranked = ranked[np.argsort(-scores[ranked], kind="stable")]
            columns = (scores[ranked], hits[ranked], ignored[ranked], owners[ranked])
            yield Ranking(number, *columns, label_owners[rows], label_lanes[rows])


def rows_by_class(classes: Integers) -> dict[int, Integers]:
    order = np.argsort(classes, kind="stable")
    present, starts = np.unique(classes[order], return_index=True)
    return dict(zip(present.tolist(), np.split(order, starts)[1:], strict=True))


def f1_scores(curves: Floats) -> Floats:
    """From (classes, 2, confidences) to (classes, confidences)."""
    precision, recall = curves[:, 0], curves[:, 1]
    return 2 * precision * recall / np.maximum(precision + recall, 1e-16)


def best_f1_position(curves: Floats) -> int:
    """Where in `CONFIDENCES` the smoothed mean F1 of the classes peaks."""
    padded = np.pad(f1_scores(curves).mean(axis=0), SMOOTHING_WIDTH // 2, mode="edge")
    return int(np.convolve(padded, np.ones(SMOOTHING_WIDTH), mode="valid").argmax())
