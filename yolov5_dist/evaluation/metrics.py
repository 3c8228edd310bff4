"""COCO's metrics over a set of scored images."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yolov5_dist.boxes import Floats
from yolov5_dist.evaluation.curves import CONFIDENCES, best_f1_position, rankings
from yolov5_dist.evaluation.matching import LANE_COUNT, SIZE_RANGES, THRESHOLD_COUNT, ImageScore

VALUES_AT_ONCE = 500_000


@dataclass(frozen=True)
class ClassScores:
    name: str
    images: int  # that hold an object of this class
    boxes: int
    precision: float
    recall: float
    map50: float
    map50_95: float


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Means over the classes that have objects. A size range without objects is None."""

    images: int
    boxes: int = 0
    map50: float = 0.0
    map75: float = 0.0
    map50_95: float = 0.0
    map_small: float | None = None
    map_medium: float | None = None
    map_large: float | None = None
    precision: float = 0.0  # this and recall are at IoU 0.5 and `confidence`
    recall: float = 0.0
    confidence: float = 0.0  # of the best F1
    per_class: list[ClassScores] = dataclasses.field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def summarise(images: Sequence[ImageScore], class_names: Sequence[str]) -> Scores:
    classes = list(rankings(images))
    if not classes:
        return Scores(images=len(images))
    once = np.ones((1, len(images)))
    precisions = np.stack([ranking.average_precisions(once, LANE_COUNT) for ranking in classes])
    overall, small, medium, large = precisions.reshape(-1, len(SIZE_RANGES), THRESHOLD_COUNT).swapaxes(0, 1)
    curves = np.stack([ranking.by_confidence() for ranking in classes])
    best = best_f1_position(curves)
    per_class = [
        ClassScores(
            name=class_names[ranking.class_number],
            images=len(np.unique(ranking.label_images)),
            boxes=len(ranking.label_images),
            precision=float(curve[0, best]),
            recall=float(curve[1, best]),
            map50=float(by_threshold[0]),
            map50_95=float(by_threshold.mean()),
        )
        for ranking, curve, by_threshold in zip(classes, curves, overall, strict=True)
    ]
    return Scores(
        images=len(images),
        boxes=sum(row.boxes for row in per_class),
        map50=float(overall[:, 0].mean()),
        map75=float(overall[:, 5].mean()),
        map50_95=float(overall.mean()),
        map_small=mean_if_any(small),
        map_medium=mean_if_any(medium),
        map_large=mean_if_any(large),
        precision=float(curves[:, 0, best].mean()),
        recall=float(curves[:, 1, best].mean()),
        confidence=float(CONFIDENCES[best]),
        per_class=per_class,
    )


def mean_if_any(values: Floats) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))


def class_average_precisions(images: Sequence[ImageScore], class_count: int, weights: NDArray[Any]) -> Floats:
    """mAP50-95, (R, classes), of R resamples; `weights` (R, images) says how often each image is drawn.

    A class without objects in a resample is NaN there.
    """
    result = np.full((len(weights), class_count), np.nan)
    weights = weights.astype(np.float64)
    for ranking in rankings(images):
        step = max(VALUES_AT_ONCE // (len(ranking.scores) + THRESHOLD_COUNT * len(ranking.label_images)), 1)
        for start in range(0, len(weights), step):
            by_threshold = ranking.average_precisions(weights[start : start + step], THRESHOLD_COUNT)
            result[start : start + step, ranking.class_number] = by_threshold.mean(axis=1)
    return result
