"""Places an annotation's boxes on its upright image."""

from yolov5_dist.datasets.annotation import MAX_SHAPES, Annotation, AnnotationError, Shape

Size = tuple[float, float]
Notes = list[tuple[str, str]]  # finding codes and their details

ROUNDING = 0.1  # pixels by which printed decimals may put a box outside its image
THINNEST = 0.05  # pixels; float32 keeps such a box's sides apart in any image that is accepted


def place(annotation: Annotation, size: tuple[int, int], orientation: int) -> tuple[list[Shape], Notes]:
    """Boxes in pixels of an image of that upright size, each inside it and none empty or repeated."""
    if len(annotation.shapes) > MAX_SHAPES:
        raise AnnotationError(f"{len(annotation.shapes):,} boxes on one image", "oversized-annotation")
    notes = list(annotation.notes.items())
    if not annotation.shapes:
        return [], notes
    frame, turn = annotated_frame(annotation, size, orientation, notes)
    if not annotation.normalised and are_fractions(annotation.shapes) and min(frame) > 4:
        raise AnnotationError("the coordinates look like fractions of the image, and this format has pixels")
    shapes = annotation.shapes
    if any(shape.x1 > shape.x2 or shape.y1 > shape.y2 for shape in shapes):
        notes += [("swapped-corners", describe(s)) for s in shapes if s.x1 > s.x2 or s.y1 > s.y2]
        shapes = [turned(shape, frame, 1) for shape in shapes]
    if turn:
        shapes = [turned(shape, frame, orientation) for shape in shapes]
        frame = frame[::-1]
    if frame != size:
        shapes = scaled(shapes, size[0] / frame[0], size[1] / frame[1])
    return tidy(shapes, size, notes), notes


def annotated_frame(annotation: Annotation, size: Size, orientation: int, notes: Notes) -> tuple[Size, bool]:
    """The size that the coordinates refer to, and whether it is that of the image before rotation."""
    stated = annotation.size
    stored = size[::-1] if orientation >= 5 else size
    turn = stated is not None and misfit(stated, stored) < misfit(stated, size)
    if turn:
        notes.append(("rotated-boxes", f"EXIF orientation {orientation}"))
    elif orientation != 1 and (stated is None or stored == size):
        notes.append(("orientation-assumed", f"EXIF orientation {orientation}"))
    if stated is None:
        if annotation.states_size:
            notes.append(("missing-size", ""))
        return (1, 1) if annotation.normalised else size, False
    actual = stored if turn else size
    if stated != actual:
        detail = f"annotated as {stated[0]:g}×{stated[1]:g}, and the image is {size[0]}×{size[1]}"
        # Resizing rounds each side, by up to a pixel.
        if misfit(stated, actual) > 0.01 + 1 / max(min(*stated, *actual), 20):
            raise AnnotationError(detail, "size-mismatch")
        notes.append(("scaled-boxes", detail))
    return stated, turn


def misfit(one: Size, other: Size) -> float:
    ratio = one[0] * other[1] / (one[1] * other[0])
    return max(ratio, 1 / ratio) - 1


def are_fractions(shapes: list[Shape]) -> bool:
    return all(max(s[1:5]) <= 1 for s in shapes) and any(0 < v < 1 for s in shapes for v in s[1:5])


def turned(shape: Shape, stored: Size, orientation: int) -> Shape:
    """Where a box of the stored image lies on the upright one, with its corners in order."""
    label, x1, y1, x2, y2, kind = shape
    width, height = stored
    if orientation >= 5:
        x1, y1, x2, y2, width, height = y1, x1, y2, x2, height, width
    if orientation in (2, 3, 6, 7):
        x1, x2 = width - x1, width - x2
    if orientation in (3, 4, 7, 8):
        y1, y2 = height - y1, height - y2
    return Shape(label, min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2), kind)


def scaled(shapes: list[Shape], across: float, down: float) -> list[Shape]:
    return [
        Shape(label, x1 * across, y1 * down, x2 * across, y2 * down, kind)
        for label, x1, y1, x2, y2, kind in shapes
    ]


def tidy(shapes: list[Shape], size: Size, notes: Notes) -> list[Shape]:
    width, height = size
    thinnest = max(THINNEST, max(size) * 1e-6)
    kept: dict[tuple[str, float, float, float, float], Shape] = {}
    for shape in shapes:
        label, x1, y1, x2, y2, kind = box = shape
        outside = max(-x1, -y1, x2 - width, y2 - height)
        if outside > 0:
            box = Shape(label, max(0, x1), max(0, y1), min(x2, width), min(y2, height), kind)
        if box.x2 - box.x1 < thinnest or box.y2 - box.y1 < thinnest:
            notes.append(("empty-box", describe(shape) + (", outside the image" if outside > 0 else "")))
        elif box[:5] in kept:
            notes.append(("duplicate-box", describe(shape)))
        else:
            kept[box[:5]] = box
            if outside > ROUNDING:
                notes.append(("clipped-box", describe(shape)))
    return list(kept.values())


def describe(shape: Shape) -> str:
    name = f"class{shape.label}" if shape.label.startswith(" ") else shape.label
    return f"{name} at ({shape.x1:g}, {shape.y1:g}, {shape.x2:g}, {shape.y2:g})"


def overlap(one: Shape, other: Shape) -> bool:
    return one.x1 < other.x2 and other.x1 < one.x2 and one.y1 < other.y2 and other.y1 < one.y2
