"""One augmented sample, decided wholly by its images and the generator that it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from yolov5_dist.boxes import Labels
from yolov5_dist.images import Pixels
from yolov5_dist.training.color import jitter_color
from yolov5_dist.training.hyperparameters import Hyperparameters
from yolov5_dist.training.image_cache import ImageCache
from yolov5_dist.training.sampling import Cast
from yolov5_dist.training.warp import Tile, flipped, paint, random_warp, warped_labels


@dataclass(frozen=True)
class Augmenter:
    images: ImageCache
    hyp: Hyperparameters
    load: Callable[[int], Pixels]

    def draw(self, cast: Cast, output: Pixels, random: np.random.Generator, *, mosaic: bool) -> Labels:
        """Fills `output` and returns the labels in its pixels."""
        hyp = self.hyp
        mosaic = mosaic and random.random() < hyp.mosaic
        labels = self.draw_warped(cast.mosaic if mosaic else cast.mosaic[:1], output, random)
        if mosaic and random.random() < hyp.mixup:
            other = np.empty_like(output)
            other_labels = self.draw_warped(cast.blended, other, random)
            share = random.beta(32, 32)
            cv2.addWeighted(output, share, other, 1 - share, 0, dst=output)
            labels = Labels.joined([labels, other_labels])
        jitter_color(output, hyp, random)
        return labels

    def draw_warped(self, members: Sequence[int], output: Pixels, random: np.random.Generator) -> Labels:
        size = (output.shape[1], output.shape[0])
        if len(members) > 1:
            tiles, canvas = self.mosaic_tiles(members, random), (2 * self.images.side, 2 * self.images.side)
            scale = max(size) / self.images.side
        else:
            tiles = [self.tile(members[0], 0, 0)]
            canvas = tiles[0].size
            scale = min(size[0] / canvas[0], size[1] / canvas[1])
        warp = random_warp(canvas, size, scale, self.hyp, random)
        warp = flipped(warp, size, random.random() < self.hyp.fliplr, random.random() < self.hyp.flipud)
        paint(tiles, warp, output)
        return warped_labels(tiles, warp, size)

    def mosaic_tiles(self, members: Sequence[int], random: np.random.Generator) -> list[Tile]:
        """Four images that meet at a random point of a canvas twice the size."""
        x, y = (int((0.5 + random.random()) * self.images.side) for _ in range(2))
        return [
            self.tile(member, x, y, leftwards=corner % 2 == 0, upwards=corner < 2)
            for corner, member in enumerate(members)
        ]

    def tile(self, index: int, x: int, y: int, *, leftwards: bool = False, upwards: bool = False) -> Tile:
        """The image with one of its corners at the point."""
        pixels = self.load(index)
        height, width = pixels.shape[:2]
        return Tile(pixels, self.images.labels(index), x - width * leftwards, y - height * upwards)
