"""What a preparation leaves for the next one of its source: drawn splits, and enough to tell what changed."""

import io
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from yolov5_dist.boxes import Integers
from yolov5_dist.datasets.ledger import Keys
from yolov5_dist.datasets.version import DatasetVersion

FILE = "memory.npz"


def nothing() -> Integers:
    return np.zeros(0, np.uint64)


@dataclass
class Memory:
    """64-bit hashes. Draws are never forgotten, so an image that is away for a night returns to its split."""

    drawn: Integers = field(default_factory=nothing)  # of contents and of paths
    drawn_splits: Integers = field(default_factory=nothing)
    paths: Integers = field(
        default_factory=nothing
    )  # this and the rest have a row for each image of the version
    contents: Integers = field(default_factory=nothing)
    digests: Integers = field(default_factory=nothing)
    splits: Integers = field(default_factory=nothing)

    @classmethod
    def of(cls, version: DatasetVersion | None) -> Self:
        if version is None:
            return cls()
        with np.load(io.BytesIO((version.folder / FILE).read_bytes())) as arrays:
            return cls(**arrays)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, **vars(self))
        return buffer.getvalue()

    def recall(self, keys: Integers) -> Integers:
        splits = np.zeros(len(keys), np.uint8)
        found, places = Keys(self.drawn).find(keys)
        splits[found] = self.drawn_splits[places]
        return splits

    def remember(self, keys: Integers, splits: Integers) -> None:
        self.drawn, first = np.unique(np.concatenate([keys, self.drawn]), return_index=True)
        self.drawn_splits = np.concatenate([splits, self.drawn_splits.astype(np.uint8)])[first]

    def changes_since(self, earlier: Self) -> dict[str, int]:
        here, there = Keys(earlier.paths).find(self.paths)
        same = self.contents[here] == earlier.contents[there]
        return {
            "added": len(self.paths) - len(here),
            "removed": len(earlier.paths) - len(here),
            "replaced": int((~same).sum()),
            "relabelled": int((same & (self.digests[here] != earlier.digests[there])).sum()),
            "moved": int((self.splits[here] != earlier.splits[there]).sum()),
        }
