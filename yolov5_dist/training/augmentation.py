"""One augmented sample, decided wholly by its images and the generator that it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from yolov5_dist.boxes import Labels
from yolov5_dist.images import Pixels
from yolov5_dist.training.color import jitter_color
from yolov5_dist.training.hyperparameters import Hyperparameters
from yolov5_dist.training.recent_images import MOSAIC_BATCHES, Picture
from yolov5_dist.training.warp import Tile, flipped, painted, random_warp, warped_labels

# The image that had the sample's place so many batches ago. The sample's own is of age 0.
ByAge = Callable[[int], Picture]


@dataclass(frozen=True)
class Augmenter:
    side: int  # of the images' long sides
    hyp: Hyperparameters

    def draw(self, by_age: ByAge, output: Pixels, random: np.random.Generator, *, mosaic: bool) -> Labels:
        """Fills `output` and returns the labels in its pixels."""
        hyp, size = self.hyp, (output.shape[1], output.shape[0])
        mosaic = mosaic and random.random() < hyp.mosaic
        ages = [0, *(random.permutation(MOSAIC_BATCHES)[:7] + 1).tolist()]
        pixels, labels = self.warped([by_age(age) for age in ages[: 4 if mosaic else 1]], size, random)
        if mosaic and random.random() < hyp.mixup:
            other, other_labels = self.warped([by_age(age) for age in ages[4:]], size, random)
            share = random.beta(32, 32)
            cv2.addWeighted(pixels, share, other, 1 - share, 0, dst=pixels)
            labels = Labels.joined([labels, other_labels])
        jitter_color(pixels, output, hyp, random)
        return labels

    def warped(
        self, pictures: Sequence[Picture], size: tuple[int, int], random: np.random.Generator
    ) -> Picture:
        if len(pictures) > 1:
            tiles, canvas = self.mosaic_tiles(pictures, random), (2 * self.side, 2 * self.side)
            scale = max(size) / self.side
        else:
            tiles = [Tile(*pictures[0], 0, 0)]
            canvas = tiles[0].size
            scale = min(size[0] / canvas[0], size[1] / canvas[1])
        warp = random_warp(canvas, size, scale, self.hyp, random)
        warp = flipped(warp, size, random.random() < self.hyp.fliplr, random.random() < self.hyp.flipud)
        return Picture(painted(tiles, warp, size), warped_labels(tiles, warp, size))

    def mosaic_tiles(self, pictures: Sequence[Picture], random: np.random.Generator) -> list[Tile]:
        """Four images that meet at a random point of a canvas twice the size."""
        x, y = (int((0.5 + random.random()) * self.side) for _ in range(2))
        return [
            Tile(pixels, labels, x - pixels.shape[1] * (corner % 2 == 0), y - pixels.shape[0] * (corner < 2))
            for corner, (pixels, labels) in zip(random.permutation(4).tolist(), pictures, strict=True)
        ]
