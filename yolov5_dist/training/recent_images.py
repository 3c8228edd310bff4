"""The images of a rank's latest batches, from which mosaics draw their partners."""

import mmap
from typing import NamedTuple

import numpy as np

from yolov5_dist.boxes import Labels
from yolov5_dist.images import Pixels
from yolov5_dist.training.image_cache import ImageCache
from yolov5_dist.training.ranks import Ranks

# Partners from the whole dataset would each have to be decoded, where it does not fit the cache. Partners
# from the sample's own batch make the batch less varied, which costs accuracy.
MOSAIC_BATCHES = 16


class Picture(NamedTuple):
    pixels: Pixels  # not to be written to
    labels: Labels


def ring_shape(batch_size: int, batches_in_flight: int, ranks: Ranks) -> tuple[int, int]:
    """So long that no place is reused while a batch in flight reads it."""
    return MOSAIC_BATCHES + batches_in_flight + 1, -(-batch_size // ranks.count)


class RecentImages:
    """A ring for those that the cache has no room for, which the rank's loaders share without a lock."""

    def __init__(self, images: ImageCache, shape: tuple[int, int]) -> None:
        self.images = images
        room = 3 * int(images.sizes[images.kept :].prod(axis=1).max(initial=0))
        place = np.dtype([("number", np.int64), ("bytes", np.uint8, (room,))], align=True)
        memory = mmap.mmap(-1, shape[0] * shape[1] * place.itemsize)
        places = np.frombuffer(memory, place).reshape(shape)
        self.numbers, self.bytes = places["number"], places["bytes"]  # numbers count from 1; 0 is none

    def picture(self, index: int, batch: int, column: int) -> Picture:
        """`index` is the image that this batch holds in this column of the rank's part."""
        if index < self.images.kept:
            return Picture(self.images.pixels(index), self.images.labels(index))
        (width, height), place = self.images.sizes[index].tolist(), (batch % len(self.numbers), column)
        pixels = self.bytes[place][: 3 * width * height].reshape(height, width, 3)
        if self.numbers[place] != index + 1:
            pixels[:] = self.images.decoded(index)
            self.numbers[place] = index + 1
        return Picture(pixels, self.images.labels(index))
