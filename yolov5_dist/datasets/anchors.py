"""Anchors by k-means and evolution on the histogram of box sizes.

A box fits an anchor by min(w/aw, aw/w, h/ah, ah/h). On logarithms that is exp(-Chebyshev distance),
so all of the work is done on those.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from yolov5_dist.boxes import Floats
from yolov5_dist.datasets.histogram import BoxHistogram
from yolov5_dist.datasets.version import DatasetVersion

GOOD_RECALL = 0.98
SMALLEST_SIDE = 2.0
RESTARTS = 6
GENERATIONS = 1500


@dataclass(frozen=True)
class AnchorFit:
    anchors: Floats  # (levels, per_level, 2) in pixels
    best_possible_recall: float
    replaced: bool


class Sizes:
    """Logarithms of box sizes, with weights that sum to one."""

    def __init__(self, pixels: Floats, counts: ArrayLike, threshold: float) -> None:
        self.points = np.ascontiguousarray(np.log(pixels).T, np.float32)  # (2, N)
        self.weights = np.asarray(counts) / max(np.sum(np.asarray(counts)), 1)
        self.reach = np.log(threshold)

    def distances(self, anchors: Floats) -> Floats:
        """(anchors, N), for logarithmic anchors."""
        gaps: Floats = np.abs(anchors.astype(np.float32)[:, :, None] - self.points)
        return np.maximum(gaps[:, 0], gaps[:, 1])

    def recall(self, anchors: Floats) -> float:
        return min(float(self.weights[self.distances(anchors).min(axis=0) < self.reach].sum()), 1.0)

    def fitness(self, anchors: Floats) -> float:
        nearest = self.distances(anchors).min(axis=0)
        return float((np.exp(-nearest) * (nearest < self.reach) * self.weights).sum())


def fit_anchors(
    version: DatasetVersion, current: ArrayLike, imgsz: int, threshold: float = 4.0, *, force: bool = False
) -> AnchorFit:
    """Keeps `current` unless its recall is at most 0.98 and can be improved, or `force` is set."""
    return fit_histogram(version.histogram(), current, imgsz, threshold, force=force)


def fit_histogram(
    histogram: BoxHistogram, current: ArrayLike, imgsz: int, threshold: float = 4.0, *, force: bool = False
) -> AnchorFit:
    own = np.asarray(current, np.float32)
    pixels, counts = histogram.weighted_sizes(imgsz)
    boxes = Sizes(pixels, counts, threshold)
    recall = boxes.recall(np.log(own.reshape(-1, 2).clip(min=1e-6)))
    if not len(counts) or (recall > GOOD_RECALL and not force):
        return AnchorFit(own, recall, replaced=False)
    visible = pixels.max(axis=1) >= min(SMALLEST_SIDE, pixels.max())
    fitted = search(Sizes(pixels[visible], counts[visible], threshold), own.size // 2)
    fitted_recall = boxes.recall(np.log(fitted))
    if fitted_recall <= recall and not force:
        return AnchorFit(own, recall, replaced=False)
    levels = fitted[np.argsort(fitted.prod(axis=1), kind="stable")].reshape(own.shape)
    # A head may list its coarsest level first.
    descending = not force and own[0].prod(axis=1).mean() > own[-1].prod(axis=1).mean()
    return AnchorFit(levels[::-1].copy() if descending else levels, fitted_recall, replaced=True)


def search(sizes: Sizes, count: int) -> Floats:
    """`count` anchors in pixels."""
    random = np.random.default_rng(0)
    floor = np.log(SMALLEST_SIDE)
    best = max((k_means(sizes, count, random).clip(min=floor) for _ in range(RESTARTS)), key=sizes.fitness)
    best_fitness = sizes.fitness(best)
    for _ in range(GENERATIONS):
        # Near an optimum, moving a few anchors succeeds far more often than moving all of them.
        moved = random.random((count, 1)) < 2 / count
        candidate = (best + moved * random.normal(0, 0.2 * random.random(), best.shape)).clip(min=floor)
        if moved.any() and (fitness := sizes.fitness(candidate)) > best_fitness:
            best, best_fitness = candidate, fitness
    return np.asarray(np.exp(best).round(2), np.float32)


def k_means(sizes: Sizes, count: int, random: np.random.Generator) -> Floats:
    points, weights = sizes.points.T, sizes.weights
    centres = points[[random.choice(len(points), p=weights)]].astype(np.float64)
    while len(centres) < count:  # k-means++
        chances = weights * (sizes.distances(centres).min(axis=0) ** 2 + 1e-9)
        centres = np.vstack([centres, points[random.choice(len(points), p=chances / chances.sum())]])
    for _ in range(15):
        nearest = sizes.distances(centres).argmin(axis=0)
        mass = np.bincount(nearest, weights, count)
        for axis in range(2):
            totals = np.bincount(nearest, weights * points[:, axis], count)
            centres[mass > 0, axis] = totals[mass > 0] / mass[mass > 0]
    return centres
