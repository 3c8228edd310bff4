"""Which classes are taken for which."""

from collections.abc import Sequence

import numpy as np

from yolov5_dist.boxes import CROWD, OBJECT, Integers
from yolov5_dist.evaluation.matching import ImageScore, overlaps

CONFIDENCE = 0.25
IOU = 0.45
BACKGROUND = -1


def confused_pairs(images: Sequence[ImageScore]) -> Integers:
    """(N, 2): the predicted and the true class of every match, miss and false alarm."""
    return np.concatenate([np.zeros((0, 2), np.int64), *map(image_pairs, images)])


def image_pairs(image: ImageScore) -> Integers:
    """Boxes are paired by IoU alone. Each detection offers itself to one label, which takes the closest."""
    confident = image.scores > CONFIDENCE
    predicted, labels = image.classes[confident], image.labels
    is_object = labels.kinds == OBJECT
    overlap = overlaps(image.boxes[confident], labels.boxes, labels.kinds == CROWD)
    unmatched = overlap[:, ~is_object].max(axis=1, initial=0) <= IOU
    overlap, true = overlap[:, is_object], labels.classes[is_object]

    best = overlap.max(axis=1, initial=0)
    taken_for = np.full(len(true), BACKGROUND)
    for detection in np.argsort(-best, kind="stable")[: np.count_nonzero(best > IOU)]:
        label = overlap[detection].argmax()
        if taken_for[label] == BACKGROUND:
            taken_for[label], unmatched[detection] = predicted[detection], False
    alarms = predicted[unmatched]
    return np.concatenate([[taken_for, true], [alarms, np.full(len(alarms), BACKGROUND)]], axis=1).T


def confusion_matrix(pairs: Integers, groups: Integers, group_count: int) -> Integers:
    """Rows are predicted, columns true, background last. `groups` gives each class's row and column."""
    positions = np.append(groups, group_count)[pairs]
    matrix = np.zeros((group_count + 1, group_count + 1), np.int64)
    np.add.at(matrix, tuple(positions.T), 1)
    return matrix
