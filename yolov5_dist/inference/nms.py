"""The one non-maximum suppression. It has no time limit."""

import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from yolov5_dist.boxes import Floats, Integers, to_corners
from yolov5_dist.errors import InputError, suggestion

MAX_CANDIDATES = 30_000
CHUNK = 256


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which of a network's rows become detections."""

    conf: float = 0.25
    iou: float = 0.45
    max_det: int = 1000
    classes: Sequence[int] | None = None
    agnostic: bool = False  # boxes of different classes suppress each other too
    multi_label: bool = False  # a row gives a detection for every class that passes, not only for its best


def checked_selection(
    names: Sequence[str],
    *,
    conf: float = Selection.conf,
    iou: float = Selection.iou,
    max_det: int = Selection.max_det,
    classes: Iterable[int | str] | int | str | None = None,
    agnostic: bool = False,
) -> Selection:
    """From a user's values. `classes` keeps only these, by name or number."""
    if not (0 <= conf <= 1 and 0 <= iou <= 1 and max_det >= 1):
        raise InputError(
            f"conf is {conf}, iou {iou} and max_det {max_det}. "
            "Give conf and iou from 0 to 1, and a max_det of at least 1."
        )
    wanted = [classes] if isinstance(classes, int | str) else classes
    numbers = None if wanted is None else [class_number(each, names) for each in wanted]
    return Selection(conf=conf, iou=iou, max_det=int(max_det), classes=numbers, agnostic=agnostic)


def class_number(wanted: int | str, names: Sequence[str]) -> int:
    """Text is a name first, so a class may be called "3"."""
    if wanted in names:
        return names.index(wanted)
    if str(wanted).isdecimal() and int(wanted) < len(names):
        return int(wanted)
    raise InputError(
        f"The model has no class '{wanted}'.{suggestion(str(wanted), names)} "
        f"Give one of {reprlib.repr(list(names))}, or a number from 0 to {len(names) - 1}."
    )


def select(rows: Floats, selection: Selection) -> tuple[Floats, Floats, Integers]:
    """Boxes, scores and classes by falling score, from one image's decoded rows."""
    rows = rows[rows[:, 4] > selection.conf]
    rows = rows[np.isfinite(rows[:, :4]).all(axis=1)]
    row_numbers, classes, scores = candidates(rows[:, 5:] * rows[:, 4:5], selection)
    order = best_first(scores)
    boxes, scores, classes = to_corners(rows[:, :4])[row_numbers[order]], scores[order], classes[order]
    kept = suppress(boxes, np.zeros_like(classes) if selection.agnostic else classes, selection)
    return boxes[kept], scores[kept], classes[kept].astype(np.int32)


def candidates(scores: Floats, selection: Selection) -> tuple[Integers, Integers, Floats]:
    passing = scores > selection.conf
    if not selection.multi_label:
        passing &= np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
    if selection.classes is not None:
        passing &= np.isin(np.arange(scores.shape[1]), selection.classes)
    positions = np.flatnonzero(passing)
    row_numbers, classes = np.divmod(positions, scores.shape[1])
    return row_numbers, classes, scores.ravel()[positions]


def best_first(scores: Floats) -> Integers:
    """Positions of the top scores; equal scores keep their order."""
    floor = np.partition(scores, -MAX_CANDIDATES)[-MAX_CANDIDATES] if len(scores) > MAX_CANDIDATES else 0
    positions = np.flatnonzero(scores >= floor)
    # Positive floats order like their bits. One plain sort of score and position beats a stable argsort.
    bits = scores[positions].astype(np.float32).view(np.int32).astype(np.int64)
    keys: Integers = np.sort((-bits << 32) + positions)
    return keys[:MAX_CANDIDATES] & 0xFFFFFFFF


def suppress(boxes: Floats, groups: Integers, selection: Selection) -> Integers:
    """Greedy suppression of sorted boxes, in chunks, so that it stops once `max_det` are kept."""
    kept = np.zeros(0, np.int64)
    if not len(boxes):
        return kept
    rectangles = boxes.astype(np.float64)
    rectangles[:, 2:] -= rectangles[:, :2]
    rectangles[:, 0] += groups * (float(boxes.max()) - float(boxes.min()) + 1)
    start = 0
    while start < len(boxes) and len(kept) < selection.max_det:
        stop = min(start + max(CHUNK, len(kept), start // 2), len(boxes))
        contenders = np.concatenate([kept, np.arange(start, stop)])
        ranks = np.arange(len(contenders), 0, -1, dtype=np.float32)
        survivors = cv2.dnn.NMSBoxes(rectangles[contenders], ranks, 0, selection.iou)  # type: ignore[arg-type]
        kept, start = contenders[survivors], stop
    return kept[: selection.max_det]
