"""Which images a batch holds, and in what shape. The number of ranks changes neither."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from yolov5_dist.boxes import Integers
from yolov5_dist.training.schedule import Schedule

# Independent random streams of one seed.
ORDER, SHAPE, SAMPLE, LAYERS = range(4)
CORNERS = np.arange(4)


class Cast(NamedTuple):
    """The images of a sample."""

    mosaic: list[int]  # by corner; the first is the sample's own, which stands alone if there is no mosaic
    blended: list[int]  # the second mosaic, for mixup


@dataclass(frozen=True, kw_only=True)
class Sampler:
    schedule: Schedule
    sizes: Integers  # (N, 2): the images' widths and heights
    side: int
    stride: int
    seed: int
    rect: bool = False
    multi_scale: bool = False
    latest_order: dict[int, Integers] = field(default_factory=dict)

    def random(self, stream: int, *numbers: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, *numbers])

    def positions(self, batch: int) -> tuple[int, Integers]:
        """The epoch, and the batch's positions in it; those of the last batch run past the end."""
        epoch, number = divmod(batch, self.schedule.epoch_batches)
        return epoch, np.arange(self.schedule.batch_size) + number * self.schedule.batch_size

    def order(self, epoch: int) -> Integers:
        """The image at each position."""
        if epoch not in self.latest_order:
            self.latest_order.clear()
            self.latest_order[epoch] = self.shuffled(self.random(ORDER, epoch))
        return self.latest_order[epoch]

    def shuffled(self, random: np.random.Generator) -> Integers:
        if self.rect:
            return random.permutation(self.like_shaped_batches).ravel()
        return np.resize(
            random.permutation(len(self.sizes)), self.schedule.epoch_batches * self.schedule.batch_size
        )

    def cast(self, epoch: int, position: int) -> Cast:
        """Four neighbouring positions share their images, and show each in every corner once.

        So a batch decodes one image for each sample, where partners from all over would take four.
        """
        order = self.order(epoch)
        mosaic, blended = (
            order.take(start ^ CORNERS, mode="wrap").tolist() for start in (position, position ^ 4)
        )
        return Cast(mosaic, blended)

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
        epoch, positions = self.positions(batch)
        sizes = self.sizes[self.order(epoch)[positions]]
        width, height = (sizes / sizes.max(axis=1, keepdims=True)).max(axis=0)
        return max(math.ceil(height * cells), 2) * self.stride, max(math.ceil(width * cells), 2) * self.stride
