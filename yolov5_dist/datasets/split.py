"""One split of a dataset version, as training and scoring read it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from yolov5_dist.boxes import Integers, Labels


@dataclass(frozen=True)
class Split:
    """Columns with a row an image, in an order that depends only on the version."""

    sources: Sequence[str]  # path within the source
    hashes: Sequence[str]  # SHA-256 of the source file, in hex
    sizes: Integers  # (N, 2): upright width and height of the stored image
    all_labels: Labels  # every image's, end to end
    label_offsets: Integers  # (N + 1,): where each image's labels start
    shards: Sequence[Path]  # on this machine
    places: Integers  # (N, 3): shard number, offset and length

    def __len__(self) -> int:
        return len(self.sizes)

    def labels(self, index: int) -> Labels:
        return self.all_labels[self.label_offsets[index] : self.label_offsets[index + 1]]

    def as_one_class(self) -> Self:
        labels = replace(self.all_labels, classes=np.zeros_like(self.all_labels.classes))
        return replace(self, all_labels=labels)

    def encoded(self, index: int) -> bytes:
        shard, offset, length = self.places[index].tolist()
        with self.shards[shard].open("rb", buffering=0) as file:
            file.seek(offset)
            return bytes(file.read(length))
