"""Comparing an export with its source."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from yolov5_dist.boxes import Floats
from yolov5_dist.errors import InputError
from yolov5_dist.inference.nms import Selection, select

# For a probability, and for a box as a share of its size. Wrong wiring errs by far more.
TOLERANCES = {"float32": 1e-3, "float16": 0.05}
RECTANGLES = 30
NMS_TEST_ROWS = 400


def probe_images(batch: int, height: int, width: int, channels: int) -> Tensor:
    """Seeded rectangles with a little noise: edges and flat parts at every scale, as in a photo."""
    random = np.random.default_rng(0)
    images = np.full((batch, channels, height, width), 0.45, np.float32)
    for image in images:
        for _ in range(RECTANGLES):
            (top, bottom), (left, right) = (np.sort(random.integers(0, side, 2)) for side in (height, width))
            image[:, top:bottom, left:right] = random.uniform(0, 0.95, (channels, 1, 1))
    return torch.from_numpy(images + 0.05 * random.random(images.shape, np.float32))


def check_rows(exported: Floats, expected: Floats) -> tuple[float, float]:
    """The largest differences in boxes and in probabilities, if they are small enough."""
    if exported.shape != expected.shape:
        raise InputError(
            f"The export gives {exported.shape}, the model {expected.shape}. Nothing was written."
        )
    tolerance = TOLERANCES[exported.dtype.name]
    difference = np.abs(exported.astype(np.float32) - expected)
    box_error, score_error = float(difference[..., :4].max()), float(difference[..., 4:].max())
    scale = expected[..., 2:4].max(axis=-1, keepdims=True) + expected[..., :2].max() / 16
    if not ((difference[..., :4] <= tolerance * scale).all() and score_error <= tolerance):
        remedy = "Export without --half" if exported.dtype == np.float16 else "Check blocks of your own"
        raise InputError(
            f"The export differs from the model, by up to {box_error:.3g} pixels and {score_error:.3g} in "
            f"probability, so nothing was written. {remedy}."
        )
    return box_error, score_error


def check_nms(nms_session: Any, selection: Selection, rows: Floats, detections: Floats) -> None:
    """`detections` came from the whole file and `rows` from its first half.

    A test image may hold nothing to detect, so the NMS half is also tried alone, on crowded rows.
    """
    random = np.random.default_rng(0)
    crowded = random.random((2, NMS_TEST_ROWS, rows.shape[2]))
    crowded[..., :4] = crowded[..., :4] * 100 + 50
    crowded[..., 8:] /= 2  # so that most rows compete within three classes
    crowded = crowded.astype(rows.dtype)
    cases = [*zip(rows, detections, strict=True)]
    cases += zip(crowded, nms_session.run(None, {"rows": crowded})[0], strict=True)
    for decoded, found in cases:
        expected = np.column_stack(select(decoded.astype(np.float32), selection))
        found = found[found[:, 4] > 0]
        if found.shape != expected.shape or not np.allclose(found, expected, rtol=1e-3, atol=1e-3):
            raise InputError("The export's NMS differs from ours, so nothing was written. Leave out --nms.")
