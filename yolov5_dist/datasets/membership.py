"""The splits that a source names: by its description, its lists, its annotation files or its folders."""

import re

from yolov5_dist.datasets.description import Description, read_text
from yolov5_dist.datasets.findings import Finding
from yolov5_dist.datasets.folders import SPLIT_WORDS, TEST, TRAIN, TRAINVAL, VAL, split_of
from yolov5_dist.datasets.listing import Listing, folder_of, is_below
from yolov5_dist.datasets.pairing import ImageIndex, Sample, entries_to_images
from yolov5_dist.datasets.text import lines_of

SPLIT_LIST = re.compile(
    rf"(?i)(?:((?:.*/)?)(?:imagesets/main|imagesets|splits)/)?({'|'.join(SPLIT_WORDS)})\.txt"
)


def named_members(
    listing: Listing, index: ImageIndex, description: Description | None, findings: list[Finding]
) -> dict[str, int]:
    """The split flags of each image that a description or a list names."""
    members: dict[str, int] = {}
    if description and (description.folders or description.lists):
        lists = [(flag, path, folder_of(path)) for flag, path in description.lists]
        findings += [Finding("missing-image", description.file, entry) for entry in description.dead]
        for flag, folder in description.folders:
            # `train: images` with `val: images/val` does not mean that val is part of train.
            inner = [other for _, other in description.folders if is_below(other, folder) and other != folder]
            for image in index.images:
                if is_below(image, folder) and not any(is_below(image, other) for other in inner):
                    members[image] = members.get(image, 0) | flag
    else:
        matches = filter(None, map(SPLIT_LIST.fullmatch, listing.with_suffix([".txt"])))
        lists = [
            (SPLIT_WORDS[match[2].lower()], match[0], (match[1] or "").rstrip("/"))
            for match in matches
            if match[1] is not None or not index.find_for(match[0])
        ]
    for flag, path, folder in lists:
        for entry, images in entries_to_images(index, folder, lines_of(read_text(listing, path))):
            findings += [] if images else [Finding("missing-image", path, entry[:200])]
            for image in images:
                members[image] = members.get(image, 0) | flag
    return members


def assign_source_splits(samples: list[Sample], members: dict[str, int]) -> list[Sample]:
    """Sets each sample's flags, and returns those that belong to no split although the source has some."""
    # Labels that lie apart may be under a `test` folder by chance, so theirs count only if one is train.
    by_label = not members and any(split_of(folder_of(sample.label)) == TRAIN for sample in samples)
    for sample in samples:
        if members:
            sample.splits = members.get(sample.image, 0)
        elif not sample.splits:
            sample.splits = split_of(folder_of(sample.image)) or by_label * split_of(folder_of(sample.label))
    named = 0
    for sample in samples:
        named |= sample.splits
    if not named:
        return []
    # Each year of VOC has lists of its own, and one may lack the train list that another has.
    with_train = {folder_of(sample.image) for sample in samples if sample.splits & TRAIN}
    for sample in samples:
        implied = sample.splits == TRAINVAL and folder_of(sample.image) not in with_train
        if implied or (not sample.splits and not named & (TRAIN | TRAINVAL)):
            sample.splits = TRAIN
        sample.splits &= TRAIN | VAL | TEST
    return [sample for sample in samples if not sample.splits]
