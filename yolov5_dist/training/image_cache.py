"""Decoded images at the training size, held once for all the ranks and loaders of a node."""

import mmap
import os
import sys

import numpy as np

from yolov5_dist.boxes import Labels
from yolov5_dist.datasets.split import Split
from yolov5_dist.images import Pixels, decode
from yolov5_dist.inference.letterbox import resize, scaled_size
from yolov5_dist.training.ranks import Ranks


class ImageCache:
    """Keeps as many images as the budget allows, each from its first use on.

    Two processes may fill one place at once. They write the same bytes, so no lock is needed.
    """

    def __init__(self, split: Split, side: int, ranks: Ranks, budget: int, *, reduced: bool) -> None:
        """`reduced` decodes large JPEGs at a smaller scale: quicker, but not quite what `val` sees."""
        self.split, self.side, self.reduced = split, side, reduced
        sizes = [
            scaled_size((width, height), side / max(width, height)) for width, height in split.sizes.tolist()
        ]
        self.sizes = np.array(sizes, np.int64)
        self.starts = np.concatenate([[0], np.cumsum(3 * self.sizes.prod(axis=1))])
        # Ranks measure free memory at different moments, and must agree on the layout.
        budget = min(theirs for node, theirs in ranks.gather((ranks.node, budget)) if node == ranks.node)
        self.kept = int(np.searchsorted(self.starts, budget, side="right")) - 1
        self.bytes = int(self.starts[self.kept])
        self.memory = np.frombuffer(node_memory(self.bytes + self.kept + 1, ranks), np.uint8)
        self.filled = self.memory[self.bytes :]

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
        labels = self.split.labels(index)
        gain = self.sizes[index] / self.split.sizes[index]
        return Labels((labels.boxes.reshape(-1, 2) * gain).reshape(-1, 4), labels.classes, labels.kinds)


def node_memory(length: int, ranks: Ranks) -> mmap.mmap:
    """Memory without a name, so that a killed run leaves none behind and /dev/shm's size does not matter.

    Only Linux lets unrelated processes share such memory. Elsewhere each rank has its own.
    """
    if ranks.count == 1 or sys.platform != "linux":
        return mmap.mmap(-1, length)
    with os.fdopen(os.memfd_create("image-cache"), "r+b") as own:
        own.truncate(length)
        offers = ranks.gather((ranks.node, f"/proc/{os.getpid()}/fd/{own.fileno()}"))
        first = next(path for node, path in offers if node == ranks.node)
        with open(first, "r+b") as shared:  # noqa: PTH123
            memory = mmap.mmap(shared.fileno(), length)
        ranks.gather("mapped")
    return memory
