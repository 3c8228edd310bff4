"""Draws a small VOC dataset of shapes, with a few of the defects that real ones have."""

from pathlib import Path

import cv2
import numpy as np

from yolov5_dist.images import Pixels

COLOURS = {"circle": (50, 50, 225), "square": (70, 200, 60), "triangle": (235, 110, 40)}  # BGR

Shape = tuple[str, int, int, int, int]


def draw_dataset(folder: Path, images: int = 200, size: int = 128, seed: int = 0) -> None:
    """Files that already have the right content are left alone, so a second prepare reads nothing."""
    for number in range(images):
        pixels, shapes = draw_scene(np.random.default_rng([seed, number]), size)
        jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
        name, left, top, right, bottom = shapes[0]
        if number == 1:
            shapes[0] = (name, right, bottom, left, top)
        elif number == 2:
            shapes.append((name, left, top, left, top))
        elif number == 3:
            shapes.append(shapes[0])
        elif number == 4:
            jpeg = jpeg[:-2]
        elif number == 5:
            jpeg = b"<html>404 Not Found</html>"
        stem = f"shapes_{number:04d}"
        write_if_changed(folder / "JPEGImages" / f"{stem}.jpg", jpeg)
        write_if_changed(folder / "Annotations" / f"{stem}.xml", voc_xml(stem, size, shapes).encode())


def draw_scene(random: np.random.Generator, size: int) -> tuple[Pixels, list[Shape]]:
    patches = (
        random.integers(60, 190) + random.integers(-25, 25, (4, 4, 1)) + random.integers(-10, 10, (4, 4, 3))
    )
    pixels = cv2.resize(patches.astype(np.uint8), (size, size), interpolation=cv2.INTER_CUBIC)
    shapes: list[Shape] = []
    for _ in range(6):
        side = int(size * random.uniform(0.25, 0.48))
        left, top = random.integers(0, size - side, 2).tolist()
        right, bottom = left + side, top + side
        if all(left > x2 or right < x1 or top > y2 or bottom < y1 for _, x1, y1, x2, y2 in shapes):
            shapes.append((str(random.choice(list(COLOURS))), left, top, right, bottom))
            draw_shape(pixels, shapes[-1], (COLOURS[shapes[-1][0]] + random.integers(-20, 20, 3)).tolist())
    return pixels, shapes


def draw_shape(pixels: Pixels, shape: Shape, colour: list[int]) -> None:
    name, left, top, right, bottom = shape
    middle = (left + right) // 2
    if name == "circle":
        cv2.circle(pixels, (middle, (top + bottom) // 2), (right - left) // 2, colour, -1, cv2.LINE_AA)
    elif name == "square":
        pixels[top:bottom, left:right] = colour
    else:
        corners = np.array([(middle, top), (left, bottom - 1), (right - 1, bottom - 1)], np.int32)
        cv2.fillPoly(pixels, [corners], colour, cv2.LINE_AA)


def voc_xml(stem: str, size: int, shapes: list[Shape]) -> str:
    objects = "".join(
        f"  <object><name>{name}</name><bndbox><xmin>{left}</xmin><ymin>{top}</ymin>"
        f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>\n"
        for name, left, top, right, bottom in shapes
    )
    return (
        f"<annotation>\n  <filename>{stem}.jpg</filename>\n"
        f"  <size><width>{size}</width><height>{size}</height></size>\n{objects}</annotation>\n"
    )


def write_if_changed(path: Path, data: bytes) -> None:
    if not path.is_file() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
