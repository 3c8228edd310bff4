"""Pascal VOC: an XML file an image."""

from xml.etree.ElementTree import Element

from yolov5_dist.boxes import DIFFICULT, OBJECT
from yolov5_dist.datasets.annotation import Annotation, AnnotationError, Shape, class_name, is_set, number
from yolov5_dist.datasets.formats.base import Format
from yolov5_dist.datasets.text import root_tag, to_xml

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def recognises(start: str) -> bool:
    tag = root_tag(start)
    return tag == "annotation" or (tag == "annotations" and "<filename>" in start)


def parse(data: bytes) -> Annotation:
    root, fault = to_xml(data)
    for element in root.iter():
        element.tag = element.tag.lower()
    if root.tag not in ("annotation", "annotations") or root.find("image[@name]") is not None:
        raise AnnotationError(f"the root element is <{root.tag[:40]}>, and not VOC's <annotation>")
    annotation = Annotation(image_name=(root.findtext("filename") or "").strip())
    if fault:
        annotation.notes["repaired-xml"] = fault
    if (size := root.find("size")) is not None:
        annotation.set_size(size.findtext("width"), size.findtext("height"))
    objects = list(root.iter("object"))
    if not objects and root.find(".//bndbox") is not None:
        raise AnnotationError("a <bndbox> lies outside any <object>")
    for element in objects:
        # Some tools mark a background image with an empty <object/>.
        if len(element) and not is_set(element.findtext("deleted")):
            add_object(annotation, element)
    return annotation


def add_object(annotation: Annotation, element: Element) -> None:
    name = class_name(element.findtext("name") or "")
    if not name:
        raise AnnotationError("an <object> has no <name>")
    kind = DIFFICULT if is_set(element.findtext("difficult")) else OBJECT
    if boxes := element.findall("bndbox"):
        for box in boxes:
            if box.find("xmin") is None and box.find("x1") is not None:
                annotation.enclose(name, points(box), kind)
            else:
                x1, y1, x2, y2 = [number(box.findtext(tag), tag) for tag in CORNERS]
                annotation.shapes.append(Shape(name, x1, y1, x2, y2, kind))
    elif (rotated := element.find("robndbox")) is not None:
        x, y, w, h, angle = [number(rotated.findtext(tag), tag) for tag in ("cx", "cy", "w", "h", "angle")]
        annotation.enclose_rotated(Shape(name, x - w / 2, y - h / 2, x + w / 2, y + h / 2, kind), angle)
    elif (polygon := element.find("polygon")) is not None:
        annotation.enclose(name, points(polygon), kind)
    else:
        raise AnnotationError(f"the object '{name}' has no <bndbox>")


def points(polygon: Element) -> list[float]:
    """From <x1>, <y1>, <x2>… or from <pt><x/><y/></pt>."""
    xs, ys = ([number(e.text, e.tag) for e in polygon.iter() if e.tag.startswith(axis)] for axis in "xy")
    if len(xs) != len(ys):
        raise AnnotationError(f"a polygon has {len(xs)} x and {len(ys)} y coordinates")
    return [value for point in zip(xs, ys, strict=True) for value in point]


VOC = Format("VOC", ".xml", recognises, parse=parse, names_its_image=True)
