"""Two models on the same images, with a paired bootstrap over the images."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from yolov5_dist.boxes import OBJECT, Floats
from yolov5_dist.evaluation.matching import ImageScore
from yolov5_dist.evaluation.metrics import class_average_precisions

# Resamples only estimate a spread, so a few hundred do; a large holdout, whose spread is small, gets fewer.
MOST_RESAMPLES, FEWEST_RESAMPLES = 400, 50
RESAMPLED_IMAGES = 200_000


@dataclass(frozen=True)
class Gain:
    """In mAP50-95."""

    candidate: float
    champion: float
    error: float  # the standard error of their difference
    images: int

    @property
    def value(self) -> float:
        return self.candidate - self.champion

    def bounds(self, risk: float) -> tuple[float, float]:
        """Each is one-sided, and wrong with a chance of `risk`."""
        reach = NormalDist().inv_cdf(1 - risk) * self.error
        return self.value - reach, self.value + reach


@dataclass(frozen=True)
class Comparison:
    overall: Gain
    classes: dict[str, Gain]


def compare(
    candidate: Sequence[ImageScore],
    champion: Sequence[ImageScore],
    names: Sequence[str],
    shared: Sequence[str],
) -> Comparison | None:
    """On those of the `shared` classes that have objects; None if none has. `names` numbers the classes."""
    holding = np.zeros(len(names), int)
    for image in candidate:
        holding[np.unique(image.labels.classes[image.labels.kinds == OBJECT])] += 1
    columns = np.flatnonzero((holding > 0) & np.isin(names, shared))
    if not len(columns):
        return None
    weights = resamples(len(candidate))
    ours, theirs = (
        class_average_precisions(side, len(names), weights)[:, columns] for side in (candidate, champion)
    )
    classes = {
        names[column]: gain(ours[:, place], theirs[:, place], int(holding[column]))
        for place, column in enumerate(columns.tolist())
    }
    return Comparison(gain(class_mean(ours), class_mean(theirs), len(candidate)), classes)


def resamples(images: int) -> Floats:
    """How often each image counts. The first row is the holdout as it is; the seed is fixed."""
    count = min(max(RESAMPLED_IMAGES // images, FEWEST_RESAMPLES), MOST_RESAMPLES)
    drawn = np.random.default_rng(0).multinomial(images, np.full(images, 1 / images), count)
    return np.vstack([np.ones(images), drawn])


def class_mean(values: Floats) -> Floats:
    means: Floats = np.ma.masked_invalid(values).mean(axis=1).filled(np.nan)
    return means


def gain(ours: Floats, theirs: Floats, images: int) -> Gain:
    return Gain(float(ours[0]), float(theirs[0]), float(np.nanstd(ours - theirs)), images)


def most_worsened(
    candidate: Sequence[ImageScore], champion: Sequence[ImageScore], confidence: float
) -> list[int]:
    """The images on which the candidate makes more mistakes, the worst first."""
    added = [
        mistakes(ours, confidence) - mistakes(theirs, confidence)
        for ours, theirs in zip(candidate, champion, strict=True)
    ]
    return sorted((index for index, count in enumerate(added) if count > 0), key=lambda index: -added[index])


def mistakes(image: ImageScore, confidence: float) -> int:
    """Misses and false alarms at IoU 0.5."""
    judged = (image.scores >= confidence) & (image.ignored & 1 == 0)
    hits = int((image.hits[judged] & 1).sum())
    return int((image.labels.kinds == OBJECT).sum()) + int(judged.sum()) - 2 * hits
