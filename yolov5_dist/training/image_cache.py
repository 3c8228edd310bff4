"""Decoded images at the training size, held once for all the ranks and loaders of a node."""

import mmap
from dataclasses import dataclass, replace

import numpy as np

from yolov5_dist.boxes import Labels
from yolov5_dist.datasets.split import Split
from yolov5_dist.images import Pixels, decode
from yolov5_dist.inference.letterbox import resize, scaled_size
from yolov5_dist.training.node_memory import disk_memory, free_disk, ram_memory
from yolov5_dist.training.ranks import Ranks
from yolov5_dist.training.settings import CacheMode


@dataclass(frozen=True)
class Room:
    """What a cache may take of a node."""

    mode: CacheMode
    memory: int
    overflow_cost: int = 0  # the part of `memory` that is needed otherwise, unless all images are kept
    disk_taken: int = 0  # by another cache, with which this one shares half of the free disk


class ImageCache:
    """Keeps as many images as there is room for, each from its first use on.

    Two processes may fill one place at once. They write the same bytes, so no lock is needed.
    """

    def __init__(self, split: Split, side: int, ranks: Ranks, room: Room, *, reduced: bool) -> None:
        """`reduced` decodes large JPEGs at a smaller scale: quicker, but not quite what `val` sees."""
        self.split, self.side, self.reduced = split, side, reduced
        sizes = [
            scaled_size((width, height), side / max(width, height)) for width, height in split.sizes.tolist()
        ]
        self.sizes = np.array(sizes, np.int64)
        self.starts = np.concatenate([[0], np.cumsum(3 * self.sizes.prod(axis=1))])
        self.kept, memory, self.on_disk = self.allocate(room, ranks)
        self.bytes = int(self.starts[self.kept])
        self.memory = np.frombuffer(memory, np.uint8)
        self.filled = self.memory[self.bytes :]

        gains = np.repeat(np.tile(self.sizes / split.sizes, 2), np.diff(split.label_offsets), axis=0)
        self.scaled = replace(
            split, all_labels=replace(split.all_labels, boxes=split.all_labels.boxes * gains)
        )

    def allocate(self, room: Room, ranks: Ranks) -> tuple[int, mmap.mmap, bool]:
        """How many images are kept, their memory, and whether that is on disk."""
        whole, ram = self.starts[-1], ranks.least_on_node(room.memory) * (room.mode != "none")
        # Large photos are less to read decoded than as files, so even a slow disk is a gain.
        overflows = room.mode == "ram" and ram < whole < self.split.places[:, 2].sum()
        if any(ranks.gather(overflows or room.mode == "disk")):
            disk = ranks.least_on_node((free_disk(ranks) - room.disk_taken) // 2)
            kept, length = self.fitting(disk)
            is_gain = all(ranks.gather(kept > 0 and (room.mode == "disk" or disk >= min(ram, whole))))
            if is_gain and (memory := disk_memory(length, ranks)):
                return kept, memory, True
        kept, length = self.fitting(ram if whole <= ram else ram - room.overflow_cost)
        return kept, ram_memory(length, ranks), False

    def fitting(self, budget: int) -> tuple[int, int]:
        """How many images fit, and their length with a flag for each."""
        count = int(np.searchsorted(self.starts, max(budget, 0), side="right")) - 1
        return count, int(self.starts[count]) + count + 1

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
