"""Matching one image's detections to its labels, by COCO's rules.

A match is decided 40 times, for 4 size ranges and 10 IoU thresholds. Each of those lanes is one bit of an
integer (10 × range + threshold), so that a single pass over the overlapping pairs settles all of them.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from yolov5_dist.boxes import CROWD, OBJECT, Floats, Integers, Labels, areas

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
SIZE_RANGES = {"all": (0, np.inf), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
THRESHOLD_COUNT = len(IOU_THRESHOLDS)
LANE_COUNT = len(SIZE_RANGES) * THRESHOLD_COUNT
FIRST_LANES = 1 << (THRESHOLD_COUNT * np.arange(len(SIZE_RANGES), dtype=np.int64))  # of each size range


@dataclass(frozen=True)
class ImageScore:
    """One image's labels, and its detections by falling score, with what became of each."""

    labels: Labels
    boxes: Floats
    scores: Floats
    classes: Integers
    hits: Integers  # lanes in which the detection found an object
    ignored: Integers  # lanes in which it is neither a hit nor a false alarm


def score_image(boxes: Floats, scores: Floats, classes: Integers, labels: Labels) -> ImageScore:
    """Detections may come in any order. Their classes are numbered like the labels'."""
    order = np.argsort(-scores, kind="stable")
    boxes, scores, classes = boxes[order], scores[order], classes[order]
    overlap = overlaps(boxes, labels.boxes, labels.kinds == CROWD) * (classes[:, None] == labels.classes)
    hits, excused = match(overlap, counted_lanes(labels).tolist(), (labels.kinds == OBJECT).tolist())
    return ImageScore(labels, boxes, scores, classes, hits, excused | (~size_lanes(boxes) & ~hits))


def overlaps(boxes: Floats, others: Floats, is_crowd: NDArray[np.bool_] | bool = False) -> Floats:
    """IoU, (N, M). Against a crowd it is the share of the box that lies inside."""
    first, second = boxes.astype(np.float64)[:, None], others.astype(np.float64)[None]
    width = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    height = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    common = width.clip(min=0) * height.clip(min=0)
    union = np.where(is_crowd, areas(first), areas(first) + areas(second) - common)
    result: Floats = np.divide(common, union, out=np.zeros_like(common), where=common > 0)
    return result


def size_lanes(boxes: Floats) -> Integers:
    area = areas(boxes.astype(np.float64))[:, None]
    low, high = np.array(list(SIZE_RANGES.values())).T
    lanes: Integers = ((area >= low) & (area <= high)) @ FIRST_LANES * (2**THRESHOLD_COUNT - 1)
    return lanes


def counted_lanes(labels: Labels) -> Integers:
    """The lanes in which missing each label counts."""
    return np.where(labels.kinds == OBJECT, size_lanes(labels.boxes), 0)


def unpack(lanes: Integers, count: int = LANE_COUNT) -> NDArray[np.bool_]:
    """The first `count` lanes, (count, N)."""
    flags: NDArray[np.bool_] = (lanes & (1 << np.arange(count, dtype=np.int64))[:, None]) != 0
    return flags


def match(overlap: Floats, counted: list[int], is_object: list[bool]) -> tuple[Integers, Integers]:
    """Each detection in turn takes its best free label, preferring one that counts.

    Returns the lanes in which it took one that counts, and those in which it took another.
    """
    detections, labels = np.nonzero(overlap >= IOU_THRESHOLDS[0])
    values = overlap[detections, labels]
    reach = ((1 << np.searchsorted(IOU_THRESHOLDS, values, side="right")) - 1) * FIRST_LANES.sum()
    order = np.lexsort((-labels, -values, detections))
    pairs = np.stack([detections, labels, reach], axis=1)[order].tolist()

    outcomes = np.zeros((2, len(overlap)), np.int64)
    preferences = (counted, [~lanes for lanes in counted])
    taken = [0] * len(counted)
    for detection, group in itertools.groupby(pairs, key=lambda pair: pair[0]):
        options, settled = list(group), 0
        for outcome, eligible in zip(outcomes, preferences, strict=True):
            before = settled
            for _, label, lanes in options:
                won = lanes & eligible[label] & ~taken[label] & ~settled
                settled |= won
                if is_object[label]:  # a crowd or a difficult box excuses any number of detections
                    taken[label] |= won
            outcome[detection] = settled & ~before
    return outcomes[0], outcomes[1]
