"""What a format provides. A new one is a module with one of these, and a line in `registry`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from yolov5_dist.datasets.annotation import Annotation, AnnotationError


class Record(NamedTuple):
    """One image's entry in a file that holds many."""

    image_name: str
    annotation: Annotation | AnnotationError
    subset: str = ""


@dataclass
class Collection:
    records: list[Record] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    instead: str = ""  # what the file holds, if that is not labelled boxes


@dataclass(frozen=True)
class Format:
    """Has either `parse`, for a file an image, or `collect`, for one file of many images.

    Both take a file's bytes, and raise `AnnotationError` for anything that they cannot read.
    """

    name: str
    suffix: str
    recognises: Callable[[str], bool]  # given the start of a file
    parse: Callable[[bytes], Annotation] | None = None
    collect: Callable[[bytes], Collection] | None = None
    missing_is_background: bool = False
    names_its_image: bool = False  # `parse` sets `image_name`
