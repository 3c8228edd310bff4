"""One augmented sample, decided wholly by the generator that it is given."""

from dataclasses import dataclass

import cv2
import numpy as np

from yolov5_dist.boxes import Labels
from yolov5_dist.images import Pixels
from yolov5_dist.training.color import jitter_color
from yolov5_dist.training.hyperparameters import Hyperparameters
from yolov5_dist.training.image_cache import ImageCache
from yolov5_dist.training.warp import Tile, flipped, joined, paint, random_warp, warped_labels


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
            labels = joined([labels, other_labels])
        jitter_color(output, hyp, random)
        return labels

    def draw_warped(self, index: int, output: Pixels, random: np.random.Generator, mosaic: bool) -> Labels:
        size = (output.shape[1], output.shape[0])
        if mosaic:
            tiles, canvas = self.mosaic_tiles(index, random), (2 * self.images.side,) * 2
            scale = max(size) / self.images.side
        else:
            tiles = [Tile(self.images.pixels(index), self.images.labels(index), 0, 0)]
            canvas = (tiles[0].pixels.shape[1], tiles[0].pixels.shape[0])
            scale = min(size[0] / canvas[0], size[1] / canvas[1])
        warp = random_warp((canvas[0], canvas[1]), size, scale, self.hyp, random)
        warp = flipped(warp, size, random.random() < self.hyp.fliplr, random.random() < self.hyp.flipud)
        paint(tiles, warp, output)
        return warped_labels(tiles, warp, size)

    def mosaic_tiles(self, index: int, random: np.random.Generator) -> list[Tile]:
        """Four images that meet at a random point of a canvas twice the size."""
        side = self.images.side
        x, y = random.integers(side // 2, side * 3 // 2, 2).tolist()
        members = random.permutation([index, *random.integers(len(self.images), size=3)]).tolist()
        tiles = []
        for corner, member in enumerate(members):
            pixels = self.images.pixels(member)
            left = x if corner % 2 else x - pixels.shape[1]
            top = y if corner // 2 else y - pixels.shape[0]
            tiles.append(Tile(pixels, self.images.labels(member), left, top))
        return tiles
