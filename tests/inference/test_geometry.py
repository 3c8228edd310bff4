import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolov5_dist.boxes import to_corners
from yolov5_dist.evaluation.matching import overlaps
from yolov5_dist.inference import nms
from yolov5_dist.inference.letterbox import FILL, Letterbox, resize_long_side
from yolov5_dist.inference.nms import Selection, select

SIZES = st.tuples(st.integers(1, 700), st.integers(1, 700))


@given(SIZES, st.sampled_from([64, 96, 320]), st.booleans())
def test_boxes_land_exactly_on_the_letterboxed_pixels(size, side, minimal):
    letterbox = Letterbox.minimal(size, side, 32) if minimal else Letterbox.onto(size, (side, 2 * side))
    image = np.zeros((*size[::-1], 3), np.uint8)
    canvas = letterbox.apply(image)
    assert canvas.shape[1::-1] == letterbox.canvas and not any(side % 32 for side in letterbox.canvas)
    assert set(np.unique(canvas)) <= {0, FILL}
    rows, columns = np.nonzero(canvas[..., 0] == 0)
    drawn = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], np.float32)
    assert letterbox.to_canvas(np.array([[0, 0, *size]], np.float32)) == pytest.approx(drawn, abs=1e-3)
    assert letterbox.to_original(drawn)[0] == pytest.approx([0, 0, *size], abs=1e-3)
    if minimal:
        assert np.array_equal(letterbox.apply(resize_long_side(image, side)), canvas)


def plain_nms(rows, selection):
    scores = rows[:, 5:] * rows[:, 4:5]
    candidates = [
        (row, number)
        for row in range(len(rows))
        for number in (range(scores.shape[1]) if selection.multi_label else [scores[row].argmax()])
        if scores[row, number] > selection.conf and number in (selection.classes or [number])
    ]
    overlap, kept = overlaps(to_corners(rows[:, :4]), to_corners(rows[:, :4])), []
    for row, number in sorted(candidates, key=lambda candidate: -scores[candidate]):
        rivals = [other for other, kind in kept if selection.agnostic or kind == number]
        if not (overlap[row, rivals] > selection.iou).any():
            kept.append((row, number))
    return [[*to_corners(rows[row, :4]), scores[row, kind], kind] for row, kind in kept[: selection.max_det]]


@given(
    st.integers(0, 1000),
    st.sampled_from([0, 1, 30, 500]),
    st.builds(
        Selection,
        conf=st.sampled_from([0.001, 0.25]),
        iou=st.sampled_from([0.1, 0.45, 0.8]),
        max_det=st.sampled_from([3, 300]),
        classes=st.sampled_from([None, [0, 2]]),
        agnostic=st.booleans(),
        multi_label=st.booleans(),
    ),
)
def test_nms_equals_the_plain_algorithm(seed, count, selection):
    rows = np.random.default_rng(seed).random((count, 8), np.float32)
    rows[:, :4] = rows[:, :4] * 40_000 + (-20_000, -20_000, 100, 100)  # past any fixed offset between classes
    rows[:, 4:] = rows[:, 4:].round(1)
    assert np.column_stack(select(rows, selection)).tolist() == plain_nms(rows, selection)


def test_only_the_best_candidates_compete(monkeypatch):
    monkeypatch.setattr(nms, "MAX_CANDIDATES", 3)
    rows = np.array(
        [[50 * place, 0, 9, 9, score, 1] for place, score in enumerate([0.5, 0.9, 0.5, 0.4, 0.5])]
    )
    assert to_corners(rows[[1, 0, 2], :4]).tolist() == select(rows, Selection())[0].tolist()


def test_a_diverged_network_gives_no_boxes():
    rows = np.array([[np.nan, 0, 9, 9, 1, 1], [0, 0, 9, 9, np.nan, 1], [0, 0, 9, 9, 1, np.nan]], np.float32)
    assert len(select(rows, Selection())[0]) == 0
