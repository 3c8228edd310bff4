"""The dataset report's plots and thumbnails, as values for its template. SVG needs no plotting library."""

import base64
from typing import Any, NamedTuple

import numpy as np

from yolov5_dist import images
from yolov5_dist.boxes import Floats, Integers
from yolov5_dist.datasets.histogram import BINS_PER_OCTAVE, BoxHistogram
from yolov5_dist.datasets.inspection import encode
from yolov5_dist.datasets.version import DatasetVersion

SIDE = 300  # of a plot, in SVG units
BINS_A_CELL = 4
THUMBNAIL_SIDE = 280
MAX_BOXES_DRAWN = 300
MAX_PIXELS_SHOWN = 65_000_000  # The driver decodes these itself.


class Plot(NamedTuple):
    cells: list[tuple[float, float, float]]  # left, top and opacity
    cell: float
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marks: list[tuple[float, float, str]]
    most: int


def shaded(counts: Integers, cell: float, *, upwards: bool) -> list[tuple[float, float, float]]:
    """`counts[x, y]`, counted from the top right if `upwards` and else from the top left."""
    return [
        (
            round(SIDE - (x + 1) * cell if upwards else x * cell, 2),
            round(y * cell, 2),
            round(0.12 + 0.88 * float(np.sqrt(counts[x, y] / counts.max())), 2),
        )
        for x, y in np.argwhere(counts).tolist()
    ]


def size_plot(histogram: BoxHistogram, anchors: Floats, imgsz: int) -> Plot:
    """Width against height on logarithmic axes."""
    bins = np.argwhere(histogram.sizes)
    pairs = anchors.reshape(-1, 2).clip(min=1)
    octaves = int(max(bins.max(initial=0) / BINS_PER_OCTAVE, np.log2(imgsz / pairs.min()), 3)) + 1
    cells = octaves * BINS_PER_OCTAVE // BINS_A_CELL
    counts = np.zeros((cells, cells), np.int64)
    np.add.at(counts, tuple((bins // BINS_A_CELL).T), histogram.sizes[tuple(bins.T)])

    def depth(pixels: float) -> float:
        return round(max(float(np.log2(imgsz / pixels)), 0) / octaves * SIDE, 1)

    ticks = [2**power for power in range(14) if imgsz / 2**octaves <= 2**power <= imgsz]
    return Plot(
        shaded(counts, SIDE / cells, upwards=True),
        SIDE / cells,
        [(SIDE - depth(tick), str(tick)) for tick in ticks],
        [(depth(tick), str(tick)) for tick in ticks],
        [(SIDE - depth(w), depth(h), f"{w:.0f}×{h:.0f}") for w, h in pairs.tolist()],
        int(counts.max()),
    )


def position_plot(histogram: BoxHistogram) -> Plot:
    cell = SIDE / len(histogram.centres)
    ticks = [(SIDE * quarter / 4, f"{quarter / 4:g}") for quarter in range(5)]
    return Plot(
        shaded(histogram.centres, cell, upwards=False), cell, ticks, ticks, [], int(histogram.centres.max())
    )


def thumbnail(version: DatasetVersion, row: dict[str, Any]) -> dict[str, Any] | None:
    """A manifest row with a small JPEG of its image, unless the shard has since been pruned."""
    from PIL import Image

    if row["width"] * row["height"] > MAX_PIXELS_SHOWN:
        return None
    try:
        data = version.shard(row["shard"]).read_range(row["offset"], row["length"])
        image = Image.fromarray(images.decode(data, long_side=THUMBNAIL_SIDE))
    except (FileNotFoundError, images.UnreadableImageError):
        return None
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    jpeg = encode(np.asarray(image), lossless=False, quality=70)
    boxes = np.reshape(row["boxes"], (-1, 4)).round(1).tolist()
    shapes = list(zip(boxes, row["classes"], row["kinds"], strict=True))[:MAX_BOXES_DRAWN]
    return row | {"jpeg": base64.b64encode(jpeg).decode(), "shapes": shapes}
