"""Decoded images at the training size, held once for all the ranks and loaders of a node."""

from dataclasses import replace

import numpy as np

from yolov5_dist.boxes import Labels
from yolov5_dist.datasets.split import Split
from yolov5_dist.images import Pixels, decode
from yolov5_dist.inference.letterbox import resize, scaled_size
from yolov5_dist.training.node_memory import free_disk, node_memory
from yolov5_dist.training.ranks import Ranks
from yolov5_dist.training.settings import CacheMode


class ImageCache:
    """Keeps as many images as there is room for, each from its first use on.

    Two processes may fill one place at once. They write the same bytes, so no lock is needed.
    """

    def __init__(
        self, split: Split, side: int, ranks: Ranks, budget: int, *, reduced: bool, mode: CacheMode = "ram"
    ) -> None:
        """`reduced` decodes large JPEGs at a smaller scale: quicker, but not quite what `val` sees."""
        self.split, self.side, self.reduced = split, side, reduced
        sizes = [
            scaled_size((width, height), side / max(width, height)) for width, height in split.sizes.tolist()
        ]
        self.sizes = np.array(sizes, np.int64)
        self.starts = np.concatenate([[0], np.cumsum(3 * self.sizes.prod(axis=1))])
        budget, self.on_disk = self.room(mode, budget, ranks)
        self.kept = int(np.searchsorted(self.starts, budget, side="right")) - 1
        self.bytes = int(self.starts[self.kept])
        memory = node_memory(self.bytes + self.kept + 1, ranks, on_disk=self.on_disk)
        self.memory = np.frombuffer(memory, np.uint8)
        self.filled = self.memory[self.bytes :]

        gains = np.repeat(np.tile(self.sizes / split.sizes, 2), np.diff(split.label_offsets), axis=0)
        self.scaled = replace(
            split, all_labels=replace(split.all_labels, boxes=split.all_labels.boxes * gains)
        )

    def room(self, mode: CacheMode, memory: int, ranks: Ranks) -> tuple[int, bool]:
        """The bytes to fill, and whether they are on disk."""
        memory = ranks.least_on_node(memory) if mode == "ram" else 0
        # Large photos are less to read decoded than as files, so even a slow disk is a gain.
        overflows = mode == "ram" and memory < self.starts[-1] < self.split.places[:, 2].sum()
        disk = ranks.least_on_node(free_disk() // 2 if overflows or mode == "disk" else 0)
        return max(memory, disk), disk > memory

    def __len__(self) -> int:
        return len(self.split)

    def pixels(self, index: int) -> Pixels:
        """Not to be written to."""
        if index >= self.kept:
            return self.decoded(index)
        width, height = self.sizes[index]
        place = self.memory[self.starts[index] : self.starts[index + 1]].reshape(height, width, 3)
        if not self.filled[index]:
            place[:] = self.decoded(index)
            self.filled[index] = 1
        return place

    def decoded(self, index: int) -> Pixels:
        width, height = self.sizes[index].tolist()
        return resize(
            decode(self.split.encoded(index), long_side=self.side if self.reduced else None), (width, height)
        )

    def labels(self, index: int) -> Labels:
        """In the pixels of the cached image."""
        return self.scaled.labels(index)
