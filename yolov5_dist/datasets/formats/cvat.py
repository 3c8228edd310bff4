"""CVAT for images: one XML file of a task or a project."""

import math
import re
from xml.etree.ElementTree import Element

from yolov5_dist.boxes import CROWD, DIFFICULT, OBJECT
from yolov5_dist.datasets.annotation import Annotation, AnnotationError, Shape, class_name, is_set, number
from yolov5_dist.datasets.formats.base import Collection, Format, Record
from yolov5_dist.datasets.text import root_tag, to_xml

WITHOUT_AREA = ("points", "polyline", "tag", "skeleton")


def recognises(start: str) -> bool:
    return root_tag(start) == "annotations" and "<filename>" not in start


def collect(data: bytes) -> Collection:
    root, _ = to_xml(data)
    if root.find("track") is not None:
        raise AnnotationError("CVAT for video is not supported; export as 'CVAT for images'")
    names = [
        class_name(label.findtext("name") or "")
        for label in root.iterfind("meta/*/labels/label")
        if label.findtext("type") not in WITHOUT_AREA
    ]
    records = []
    for image in root.iterfind("image"):
        try:
            annotation: Annotation | AnnotationError = read_image(image)
        except AnnotationError as error:
            annotation = error
        records.append(Record(image.get("name", ""), annotation, image.get("subset", "")))
    return Collection(records, [name for name in names if name])


def read_image(image: Element) -> Annotation:
    annotation = Annotation()
    annotation.set_size(image.get("width"), image.get("height"))
    for element in image:
        if element.tag in WITHOUT_AREA:
            annotation.notes["skipped-shape"] = element.tag
        else:
            add_shape(annotation, element)
    return annotation


def add_shape(annotation: Annotation, element: Element) -> None:
    def values(*keys: str) -> list[float]:
        return [number(element.get(key), key) for key in keys]

    name = class_name(element.get("label", ""))
    if not name:
        raise AnnotationError(f"a <{element.tag}> has no label")
    flags = {child.get("name", "").lower() for child in element.iterfind("attribute") if is_set(child.text)}
    kind = CROWD if flags & {"iscrowd", "is_crowd"} else DIFFICULT if "difficult" in flags else OBJECT
    angle = math.radians(number(element.get("rotation", 0), "rotation"))
    if element.tag in ("box", "cuboid") and "xtl" in element.attrib:
        x1, y1, x2, y2 = values("xtl", "ytl", "xbr", "ybr")
        if angle:
            annotation.enclose_rotated(Shape(name, x1, y1, x2, y2, kind), angle)
        else:
            annotation.shapes.append(Shape(name, x1, y1, x2, y2, kind))
    elif element.tag == "polygon":
        points = re.split("[,;]", element.get("points", "").strip("; "))
        annotation.enclose(name, [number(value, "a point") for value in points], kind)
    elif element.tag == "ellipse":
        x, y, a, b = values("cx", "cy", "rx", "ry")
        cos, sin = math.cos(angle), math.sin(angle)
        across, down = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
        annotation.enclose(name, [x - across, y - down, x + across, y + down], kind)
    elif element.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        annotation.enclose(name, [left, top, left + width, top + height], kind)
    elif element.tag == "cuboid":
        corners = values(
            *(axis + c + face for face in "12" for c in ("tl", "bl", "tr", "br") for axis in "xy")
        )
        annotation.enclose(name, corners, kind)
    else:
        raise AnnotationError(f"a <{element.tag[:40]}> has no corners")


CVAT = Format("CVAT", ".xml", recognises, collect=collect)
