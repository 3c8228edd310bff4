"""YOLO: a text file an image, with a row a box or polygon."""

import re
from functools import partial

from yolov5_dist.boxes import DIFFICULT, OBJECT
from yolov5_dist.datasets.annotation import (
    Annotation,
    AnnotationError,
    Shape,
    class_name,
    class_number,
    is_set,
    number,
)
from yolov5_dist.datasets.formats.base import Format
from yolov5_dist.datasets.text import to_text

# A box may reach past its image's edge, but hardly by a whole image.
LARGEST_FRACTION = 2
MAX_CLASSES = 100_000
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")


def recognises(start: str) -> bool:
    rows = (fields_of(line) for line in start.splitlines()[:5])
    return any(len(row) >= 5 and all(map(NUMBER.fullmatch, row[:5])) for row in rows)


def fields_of(line: str) -> list[str]:
    line = line.partition("#")[0].strip("\ufeff\x1a").replace(";", " ")
    fields = line.split()
    if "," not in line:
        return fields
    # Between spaced fields, a comma inside a number is a decimal comma.
    if len(fields) >= 5 and not any(field.strip(",") != field or "." in field for field in fields):
        return [field.replace(",", ".") for field in fields]
    return line.replace(",", " ").split()


def parse(data: bytes, *, keypoints: bool = False) -> Annotation:
    annotation = Annotation(normalised=True, states_size=False)
    in_pixels = 0
    for line_number, line in enumerate(to_text(data).splitlines(), 1):
        fields = fields_of(line)
        try:
            if len(fields) >= 9 and is_oriented(fields):
                add_oriented(annotation, fields)
                in_pixels += 1
            elif fields:
                add_row(annotation, fields[:5] if keypoints else fields)
        except AnnotationError as error:
            raise AnnotationError(f"line {line_number}: {error}", error.code) from None
    if 0 < in_pixels < len(annotation.shapes):
        raise AnnotationError("rows in pixels and rows in fractions are mixed")
    annotation.normalised = not in_pixels
    return annotation


def add_row(annotation: Annotation, fields: list[str]) -> None:
    if len(fields) < 5 or len(fields) % 2 == 0:
        raise AnnotationError(
            f"{len(fields)} fields; a box is `class x y width height` and a polygon `class x y x y x y…`"
        )
    index = number(fields[0], "the class")
    values = [number(field, "a coordinate") for field in fields[1:]]
    if not index.is_integer() or not 0 <= index < MAX_CLASSES:
        raise AnnotationError(f"the class is {fields[0]}; classes are numbered 0, 1, 2…", "unknown-class")
    if (largest := max(map(abs, values))) >= LARGEST_FRACTION:
        raise AnnotationError(
            f"{largest:g} looks like pixels; YOLO coordinates run from 0 to 1", "pixel-coordinates"
        )
    label = class_number(int(index))
    if len(values) > 4:
        annotation.enclose(label, values)
    else:
        x, y, width, height = values
        annotation.shapes.append(Shape(label, x - width / 2, y - height / 2, x + width / 2, y + height / 2))


def is_oriented(fields: list[str]) -> bool:
    """Oriented exports use DOTA's rows: four corners in pixels, a class name and a difficulty."""
    named = any(character.isalpha() for character in fields[8]) and not NUMBER.fullmatch(fields[8])
    if named:
        return fields[8].lower() not in ("nan", "inf")
    in_pixels = any(number(field, "a coordinate") >= LARGEST_FRACTION for field in fields[1:8])
    return len(fields) == 10 and in_pixels and fields[9] in ("0", "1")


def add_oriented(annotation: Annotation, fields: list[str]) -> None:
    *words, difficulty = fields[8:] if len(fields) > 9 else (fields[8], "0")
    corners = [number(field, "a coordinate") for field in fields[:8]]
    annotation.enclose(class_name(" ".join(words)), corners, DIFFICULT if is_set(difficulty) else OBJECT)


YOLO = Format("YOLO", ".txt", recognises, parse=parse, missing_is_background=True)
# Rows with keypoints look like polygons, so only a yaml with `kpt_shape` chooses this one.
YOLO_POSE = Format(
    "YOLO pose", ".txt", recognises, parse=partial(parse, keypoints=True), missing_is_background=True
)
