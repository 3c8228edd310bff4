"""Settles each image's split: the source's own where it has them, else drawn by content."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yolov5_dist.boxes import Integers
from yolov5_dist.datasets.folders import TEST, TRAIN, VAL

HOLDOUT_SHARE = 0.1
MAX_HOLDOUT = 20_000
MIXER = np.uint64(0x9E3779B97F4A7C15)

Mask = NDArray[np.bool_]


def groups_of(contents: Integers, ties: Sequence[Integers]) -> Integers:
    """A number for each image's group, in an order that depends only on content. Zero ties nothing."""
    labels = contents.copy()
    while True:
        before = labels.copy()
        for keys in (contents, *ties):
            tied = keys != 0
            unique, places = np.unique(keys[tied], return_inverse=True)
            least = np.full(len(unique), np.iinfo(np.uint64).max, np.uint64)
            np.minimum.at(least, places, labels[tied])
            labels[tied] = least[places]
        if (labels == before).all():
            # The least of many hashes is small, which would put large groups first.
            return np.unique(labels * MIXER, return_inverse=True)[1]


def draw(
    groups: Integers, kept: Integers, hinted: Integers, labelled: Mask, holdouts: Sequence[int]
) -> Integers:
    """Splits for these images. `kept` ones stay, new ones follow their group, and new groups fill up.

    `hinted` is the split that an image's path had, for one that was saved again.
    """
    count = int(groups.max(initial=-1)) + 1
    split_of = np.zeros(count, np.uint8)
    for known in (hinted, kept):
        # Where a group straddles splits, its new images train: scores then stay as they were.
        for flag in (*holdouts[::-1], TRAIN):
            split_of[groups[known == flag]] = flag
    sizes, boxes = np.bincount(groups, minlength=count), np.bincount(groups, labelled, count)
    target = min(round(HOLDOUT_SHARE * len(groups)), MAX_HOLDOUT)
    for flag in holdouts:
        fill(split_of, flag, sizes, target)
        free = np.flatnonzero((split_of == 0) & (boxes > 0))
        trains = len(free) > 1 or boxes[split_of == TRAIN].any()
        if flag == VAL and len(free) and trains and not boxes[split_of == VAL].any():
            split_of[free[sizes[free].argmin()]] = VAL
    split_of[split_of == 0] = TRAIN
    return np.where(kept != 0, kept, split_of[groups]).astype(np.uint8)


def fill(split_of: NDArray[Any], flag: int, sizes: Integers, target: int) -> None:
    room = target - int(sizes[split_of == flag].sum())
    for group in np.flatnonzero(split_of == 0):
        if room <= 0:
            return
        if sizes[group] <= room:
            split_of[group] = flag
            room -= int(sizes[group])


def settle_overlaps(flags: Integers, contents: Integers) -> tuple[Integers, Mask]:
    """One split an image, and which images leave train because a holdout has the same bytes."""
    train = (flags & TRAIN) != 0
    for holdout in (VAL, TEST):
        held = (flags & holdout) != 0
        if train.any() and np.isin(contents[train], contents[held]).all():
            # A holdout that equals train is none. Its copies go, and one is drawn instead.
            flags = np.where(np.isin(contents, contents[train]), flags & (0xFF ^ holdout), flags)
    splits = np.where(flags & VAL, VAL, np.where(flags & TEST, TEST, flags & TRAIN))
    leaked = ((flags & TRAIN) != 0) & np.isin(contents, contents[splits > TRAIN])
    return np.where(leaked & (splits == TRAIN), 0, splits).astype(np.uint8), leaked | (splits == 0)


def repeats(keys: Integers) -> tuple[Integers, Integers]:
    """The places of keys that occurred before, and of their first occurrences."""
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    later = np.flatnonzero(first[places] != np.arange(len(keys)))
    return later, first[places[later]]
