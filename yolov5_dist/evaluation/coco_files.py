"""Detections and labels as COCO JSON, for pycocotools and evaluation servers."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from yolov5_dist.boxes import OBJECT, Floats
from yolov5_dist.datasets.split import Split
from yolov5_dist.evaluation.matching import ImageScore

# COCO numbers its 80 classes from 1 to 90.
UNUSED_COCO_IDS = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
COCO_LANDMARKS = {0: "person", 11: "stop sign", 39: "bottle", 79: "toothbrush"}


def category_ids(class_names: Sequence[str]) -> list[int]:
    if len(class_names) == 80 and all(class_names[place] == name for place, name in COCO_LANDMARKS.items()):
        return [number for number in range(1, 91) if number not in UNUSED_COCO_IDS]
    return list(range(len(class_names)))


def image_ids(sources: Sequence[str]) -> Sequence[int | str]:
    """File stems, as integers if all are numeric; whole paths if stems repeat."""
    stems = [PurePosixPath(source).stem for source in sources]
    if all(stem.isdecimal() for stem in stems) and len(set(map(int, stems))) == len(stems):
        return [int(stem) for stem in stems]
    return stems if len(set(stems)) == len(stems) else sources


def corner_and_size(boxes: Floats) -> list[list[float]]:
    corners = boxes.astype(np.float64)
    rows: list[list[float]] = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).round(3).tolist()
    return rows


def coco_results(images: Sequence[ImageScore], split: Split, class_names: Sequence[str]) -> list[Any]:
    categories = category_ids(class_names)
    return [
        {"image_id": image_id, "category_id": categories[number], "bbox": box, "score": round(score, 5)}
        for image_id, image in zip(image_ids(split.sources), images, strict=True)
        for number, box, score in zip(
            image.classes.tolist(), corner_and_size(image.boxes), image.scores.tolist(), strict=True
        )
    ]


def coco_labels(split: Split, class_names: Sequence[str]) -> dict[str, Any]:
    """With the ids of `coco_results`. COCO has no difficult boxes, so they become crowds."""
    ids, categories, labels = image_ids(split.sources), category_ids(class_names), split.all_labels
    owners = np.repeat(np.arange(len(split)), np.diff(split.label_offsets))
    return {
        "info": {},
        "categories": [{"id": id_, "name": name} for id_, name in zip(categories, class_names, strict=True)],
        "images": [
            {"id": id_, "file_name": source, "width": width, "height": height}
            for id_, source, (width, height) in zip(ids, split.sources, split.sizes.tolist(), strict=True)
        ],
        "annotations": [
            {
                "id": row + 1,
                "image_id": ids[owners[row]],
                "category_id": categories[labels.classes[row]],
                "bbox": box,
                "area": box[2] * box[3],
                "iscrowd": int(labels.kinds[row] != OBJECT),
            }
            for row, box in enumerate(corner_and_size(labels.boxes))
        ],
    }
