"""What every format's labels become, before they meet their image."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from yolov5_dist.boxes import OBJECT
from yolov5_dist.datasets.findings import printable

MAX_LABEL_BYTES = 16_000_000
MAX_SHAPES = 200_000  # about 16 MB, where one file holds the labels of many images


class AnnotationError(Exception):
    """Quarantines the image under the finding `code`."""

    def __init__(self, detail: str, code: str = "unreadable-annotation") -> None:
        super().__init__(detail)
        self.code = code

    def __repr__(self) -> str:
        return f"AnnotationError({str(self)!r}, {self.code!r})"


class Shape(NamedTuple):
    label: str  # from `class_name` or `class_number`
    x1: float
    y1: float
    x2: float
    y2: float
    kind: int = OBJECT


@dataclass(slots=True)
class Annotation:
    shapes: list[Shape] = field(default_factory=list)
    size: tuple[float, float] | None = None  # the image's width and height, as annotated
    normalised: bool = False  # coordinates are fractions of the image, and not pixels
    states_size: bool = True  # whether the format has a place for the size
    image_name: str = ""
    notes: dict[str, str] = field(default_factory=dict)  # finding codes and their details

    def enclose(self, label: str, coordinates: Sequence[float], kind: int = OBJECT) -> None:
        """Add the bounds of the points x, y, x, y…"""
        if len(coordinates) < 4 or len(coordinates) % 2:
            raise AnnotationError(f"a polygon has {len(coordinates)} coordinates")
        xs, ys = coordinates[::2], coordinates[1::2]
        self.shapes.append(Shape(label, min(xs), min(ys), max(xs), max(ys), kind))
        self.notes["enclosed-shape"] = ""

    def enclose_rotated(self, box: Shape, radians: float) -> None:
        """Add the bounds of `box` once it is turned about its centre."""
        x, y = (box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2
        width, height = abs(box.x2 - x), abs(box.y2 - y)
        cos, sin = abs(math.cos(radians)), abs(math.sin(radians))
        across, down = width * cos + height * sin, width * sin + height * cos
        self.enclose(box.label, [x - across, y - down, x + across, y + down], box.kind)

    def set_size(self, width: object, height: object) -> None:
        try:
            size = number(width, "width"), number(height, "height")
        except AnnotationError:
            return
        self.size = size if min(size) >= 1 else None


def class_name(text: object) -> str:
    """Spacing, invisible marks and Unicode composition do not make another class."""
    name = str(text)
    if not name.isascii():
        name = unicodedata.normalize("NFC", re.sub("[\ufeff\u200b]", "", printable(name)))
    return " ".join(name.split())


def class_number(index: int) -> str:
    """The label of a class that is given by its place in the names. No name starts with a space."""
    return f" {index}"


def number(value: object, what: str) -> float:
    try:
        result = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        # A decimal comma, unless it could as well separate thousands.
        decimal = re.fullmatch(r"(?!-?[1-9]\d{0,2},\d{3}$)(-?\d+),(\d+)", str(value).strip())
        result = float(f"{decimal[1]}.{decimal[2]}") if decimal else math.nan
    if not -1e9 < result < 1e9:
        raise AnnotationError(
            f"{what} is missing" if value is None else f"{what} is {str(value)[:40]!r}, not a usable number"
        )
    return result


def is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")
