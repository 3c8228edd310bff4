"""Which images a batch holds, and in what shape. The number of ranks changes neither."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from yolov5_dist.boxes import Integers
from yolov5_dist.training.recent_images import MOSAIC_BATCHES
from yolov5_dist.training.schedule import Schedule

# Independent random streams of one seed.
ORDER, SHAPE, SAMPLE, LAYERS = range(4)


@dataclass(frozen=True, kw_only=True)
class Sampler:
    schedule: Schedule
    sizes: Integers  # (N, 2): the images' widths and heights
    side: int
    stride: int
    seed: int
    rect: bool = False
    multi_scale: bool = False
    orders: dict[int, Integers] = field(default_factory=dict)

    def random(self, stream: int, *numbers: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, *numbers])

    def images(self, batch: int) -> Integers:
        """Numbers below 0 are of epochs before the first, from which its mosaics take partners."""
        epoch, number = divmod(batch, self.schedule.epoch_batches)
        if (order := self.orders.get(epoch)) is None:
            order = self.shuffled(self.random(ORDER, epoch % 2**32)).reshape(-1, self.schedule.batch_size)
            self.orders[epoch] = order
            self.orders.pop(epoch - 2 - MOSAIC_BATCHES // self.schedule.epoch_batches, None)
        indices: Integers = order[number]
        return indices

    def shuffled(self, random: np.random.Generator) -> Integers:
        if self.rect:
            return random.permutation(self.like_shaped_batches).ravel()
        return np.resize(
            random.permutation(len(self.sizes)), self.schedule.epoch_batches * self.schedule.batch_size
        )

    @cached_property
    def like_shaped_batches(self) -> Integers:
        order = np.argsort(self.sizes[:, 1] / self.sizes[:, 0], kind="stable")
        spare = -len(order) % self.schedule.batch_size
        return np.pad(order, (0, spare), mode="symmetric").reshape(-1, self.schedule.batch_size)

    def shape(self, batch: int) -> tuple[int, int]:
        """Height and width, the same on all ranks so that none waits for another's larger images."""
        share = self.schedule.size_share(batch)
        if self.multi_scale:
            share *= self.random(SHAPE, batch).uniform(0.5, 1.5)
        cells = max(round(self.side * share / self.stride), 2)
        if not self.rect:
            return cells * self.stride, cells * self.stride
        sizes = self.sizes[self.images(batch)]
        width, height = (sizes / sizes.max(axis=1, keepdims=True)).max(axis=0)
        return max(math.ceil(height * cells), 2) * self.stride, max(math.ceil(width * cells), 2) * self.stride
