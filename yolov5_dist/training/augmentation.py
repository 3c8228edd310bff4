"""One augmented sample, decided wholly by the generator that it is given."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np

from yolov5_dist.boxes import Labels
from yolov5_dist.images import Pixels
from yolov5_dist.training.color import jitter_color
from yolov5_dist.training.hyperparameters import Hyperparameters
from yolov5_dist.training.image_cache import ImageCache
from yolov5_dist.training.warp import Tile, flipped, paint, random_warp, warped_labels


@dataclass(frozen=True)
class Augmenter:
    images: ImageCache
    hyp: Hyperparameters

    def draw(self, index: int, output: Pixels, random: np.random.Generator, *, mosaic: bool) -> Labels:
        """Fills `output` and returns the labels in its pixels."""
        hyp = self.hyp
        mosaic = mosaic and random.random() < hyp.mosaic
        labels = self.draw_warped(index, output, random, mosaic)
        if mosaic and random.random() < hyp.mixup:
            other = np.empty_like(output)
            other_labels = self.draw_warped(int(random.integers(len(self.images))), other, random, mosaic)
            share = random.beta(32, 32)
            cv2.addWeighted(output, share, other, 1 - share, 0, dst=output)
            labels = Labels.joined([labels, other_labels])
        jitter_color(output, hyp, random)
        return labels

    def draw_warped(self, index: int, output: Pixels, random: np.random.Generator, mosaic: bool) -> Labels:
        size = (output.shape[1], output.shape[0])
        if mosaic:
            tiles, canvas = self.mosaic_tiles(index, random), (2 * self.images.side, 2 * self.images.side)
            scale = max(size) / self.images.side
        else:
            tiles = [self.tile(index, 0, 0)]
            canvas = tiles[0].size
            scale = min(size[0] / canvas[0], size[1] / canvas[1])
        warp = random_warp(canvas, size, scale, self.hyp, random)
        warp = flipped(warp, size, random.random() < self.hyp.fliplr, random.random() < self.hyp.flipud)
        paint(tiles, warp, output)
        return warped_labels(tiles, warp, size)

    def mosaic_tiles(self, index: int, random: np.random.Generator) -> list[Tile]:
        """Four images that meet at a random point of a canvas twice the size."""
        side = self.images.side
        x, y = random.integers(side // 2, side * 3 // 2, 2).tolist()
        members = random.permutation([index, *random.integers(len(self.images), size=3)]).tolist()
        return [
            self.tile(member, x, y, leftwards=corner % 2 == 0, upwards=corner < 2)
            for corner, member in enumerate(members)
        ]

    def tile(self, index: int, x: int, y: int, *, leftwards: bool = False, upwards: bool = False) -> Tile:
        """The image with one of its corners at the point."""
        width, height = self.images.sizes[index].tolist()
        load = functools.partial(self.images.pixels, index)
        return Tile(
            load, (width, height), self.images.labels(index), x - width * leftwards, y - height * upwards
        )
