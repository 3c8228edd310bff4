"""COCO: one JSON file of images, annotations and categories."""

import json
import math
import re
from collections import defaultdict
from typing import Any

from yolov5_dist.boxes import CROWD, DIFFICULT, OBJECT
from yolov5_dist.datasets.annotation import Annotation, AnnotationError, Shape, class_name, is_set, number
from yolov5_dist.datasets.formats.base import Collection, Format, Record
from yolov5_dist.datasets.text import to_text


def recognises(start: str) -> bool:
    return not start.lstrip().startswith("[") and bool(
        re.search(r'"(images|annotations|categories|licenses)"\s*:\s*\[|"info"\s*:', start)
    )


def without_needless_outline(entry: dict[str, Any]) -> dict[str, Any]:
    """Outlines are most of a file, and dropping them while parsing saves most of the memory."""
    if entry.get("bbox"):
        entry.pop("segmentation", None)
    return entry


def collect(data: bytes) -> Collection:
    """Empty for COCO's other files: captions, panoptic masks, image lists and detections."""
    try:
        document = json.loads(to_text(data), object_hook=without_needless_outline)
    except (ValueError, RecursionError) as error:
        raise AnnotationError(f"the JSON is malformed or cut short ({error})") from None
    try:
        return read_document(document)
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"an entry lacks {error}" if isinstance(error, KeyError) else "an entry has the wrong type"
        raise AnnotationError(f"it is not laid out as COCO: {cause}") from None


def read_document(document: dict[str, Any]) -> Collection:
    entries = document.get("annotations")
    if entries is None or "images" not in document:
        return Collection()
    if entries and ("caption" in entries[0] or "segments_info" in entries[0]):
        return Collection(instead="captions or panoptic masks")
    # Some tools give labelled boxes a constant score.
    if len({entry.get("score") for entry in entries}) > 1 and all("score" in entry for entry in entries):
        return Collection(instead="a model's scored detections")
    by_image = defaultdict(list)
    for entry in entries:
        by_image[identifier(entry["image_id"])].append(entry)
    names = read_categories(document["categories"], {identifier(e.get("category_id")) for e in entries})
    images = defaultdict(list)
    for image in document["images"]:
        images[identifier(image["id"])].append(image)
    records = []
    for key, sharing in images.items():
        files = {str(image.get("file_name") or image["coco_url"]): image for image in sharing}
        for name, image in files.items():
            try:
                if len(files) > 1:
                    raise AnnotationError(f"{len(files)} images have the id {key}", "ambiguous-pairing")
                records.append(Record(name, read_image(image, by_image[key], names)))
            except AnnotationError as error:
                records.append(Record(name, error))
    records += [Record(f"image id {key}", Annotation()) for key in sorted(by_image.keys() - images.keys())]
    return Collection(records, list(names.values()))


def identifier(value: object) -> str:
    """Converters write the same id as 7, 7.0 and "7"."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def read_categories(categories: list[dict[str, Any]], used: set[str]) -> dict[str, str]:
    parents = {category.get("supercategory") for category in categories}
    names: dict[str, str] = {}
    for category in sorted(categories, key=lambda category: identifier(category["id"]).zfill(24)):
        key, name = identifier(category["id"]), class_name(category["name"])
        # Roboflow lists the project as category 0, the parent of the real ones.
        if key == "0" and key not in used and category.get("supercategory") == "none" and name in parents:
            continue
        if names.setdefault(key, name) != name or not name:
            raise AnnotationError(f"category {key} must have one name")
    return names


def read_image(image: dict[str, Any], entries: list[dict[str, Any]], names: dict[str, str]) -> Annotation:
    annotation = Annotation()
    annotation.set_size(image.get("width"), image.get("height"))
    for entry in entries:
        name = names.get(identifier(entry.get("category_id")))
        if name is None:
            raise AnnotationError(f"category {entry.get('category_id')} is not listed", "unknown-class")
        hard = is_set(entry.get("ignore")) or is_set(entry.get("difficult"))
        add_entry(
            annotation, entry, name, CROWD if is_set(entry.get("iscrowd")) else DIFFICULT * hard or OBJECT
        )
    return annotation


def add_entry(annotation: Annotation, entry: dict[str, Any], name: str, kind: int) -> None:
    box, outline, attributes = entry.get("bbox"), entry.get("segmentation"), entry.get("attributes")
    if isinstance(box, list) and len(box) == 4:
        x, y, width, height = [number(value, "a bbox value") for value in box]
        shape = Shape(name, x, y, x + width, y + height, kind)
        if isinstance(attributes, dict) and attributes.get("rotation"):  # as CVAT exports a rotated box
            annotation.enclose_rotated(shape, math.radians(number(attributes["rotation"], "rotation")))
        else:
            annotation.shapes.append(shape)
    elif isinstance(outline, list) and outline:
        rings = outline if all(isinstance(ring, list) for ring in outline) else [outline]
        annotation.enclose(name, [number(value, "a polygon value") for ring in rings for value in ring], kind)
    else:
        raise AnnotationError(f"annotation {entry.get('id')} has no bbox of four numbers, and no polygon")


COCO = Format("COCO", ".json", recognises, collect=collect)
