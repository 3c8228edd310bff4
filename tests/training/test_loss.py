import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

from yolov5_dist.boxes import CROWD, DIFFICULT, OBJECT, Labels, to_corners
from yolov5_dist.model.spec import load_spec
from yolov5_dist.training.assignment import Assigner
from yolov5_dist.training.hyperparameters import Hyperparameters
from yolov5_dist.training.loss import DetectionLoss, class_weights, complete_iou

STRIDES = (8, 16, 32)


def assign(labels, side):
    anchors = np.float32(load_spec("yolov5s").anchors) / np.float32(STRIDES)[:, None, None]
    return Assigner(anchors, STRIDES, 4.0)(labels, (side, side))


def labelled(rows, side, kind=OBJECT):
    """From rows of class and normalised centre and size."""
    rows = np.float32(rows).reshape(-1, 5)
    return Labels(to_corners(rows[:, 1:] * side), rows[:, 0].astype(np.int32), np.full(len(rows), kind))


def logits(value, side, class_count):
    shapes = [(1, 3, side // stride, side // stride, 5 + class_count) for stride in STRIDES]
    return [torch.full(shape, float(value), requires_grad=True) for shape in shapes]


@pytest.mark.parametrize(("case", "gamma", "smoothing"), [("plain", 0, 0), ("focal_smooth", 1.5, 0.1)])
def test_terms_and_gradients_match_the_reference(shared, case, gamma, smoothing):
    golden = safetensors.torch.load_file(shared / "golden/loss.safetensors")
    raw = [golden[f"raw/{level}"].requires_grad_() for level in range(3)]
    rows = golden["targets"].numpy()
    targets = assign([labelled(rows[rows[:, 0] == image, 1:], 128) for image in range(3)], 128)

    terms = DetectionLoss(Hyperparameters(fl_gamma=gamma), torch.ones(4), 3, 128, smoothing)(
        raw, targets, targets.counts, 3
    )
    total = terms.sum() * 3
    total.backward()

    torch.testing.assert_close(terms, golden[f"{case}/terms"], rtol=1e-5, atol=1e-7)
    torch.testing.assert_close(total[None], golden[f"{case}/total"])
    for level in range(3):
        torch.testing.assert_close(raw[level].grad, golden[f"{case}/grad/{level}"], rtol=1e-3, atol=1e-8)


@pytest.mark.parametrize(
    ("value", "expected"), [(0, [0.063440, 3.742995, 0.693147]), (1, [0.072965, 7.090587, 1.300762])]
)
def test_published_check_values(value, expected):
    targets = assign([labelled([3, 0.33, 0.61, 0.1, 0.2], 640)], 640)
    terms = DetectionLoss(Hyperparameters(), torch.ones(80), 3, 640)(
        logits(value, 640, 80), targets, targets.counts, 1
    )
    assert targets.lengths == [0, 9, 6]
    assert terms.tolist() == pytest.approx(expected, rel=1e-4)


def test_complete_iou():
    overlap = complete_iou(torch.tensor([[0.5, 0.5, 2, 4]]), torch.tensor([[1.0, 1, 3, 2]]))
    assert overlap.item() == pytest.approx(0.3632, abs=1e-4)


@pytest.mark.parametrize("kind", [DIFFICULT, CROWD])
def test_an_ignored_box_is_neither_target_nor_background(kind):
    raw, targets = logits(0, 128, 2), assign([labelled([1, 0.25, 0.25, 0.25, 0.25], 128, kind)], 128)
    DetectionLoss(Hyperparameters(), torch.ones(2), 3, 128)(raw, targets, targets.counts, 1).sum().backward()
    objectness = raw[0].grad[0, :, :, :, 4]
    assert targets.lengths == [0, 0, 0]
    assert not objectness[:, 2:6, 2:6].any()
    assert (objectness[:, 8:, :] > 0).all()


def test_an_object_inside_a_crowd_is_still_a_target():
    alone = labelled([0, 0.51, 0.52, 0.2, 0.2], 128)
    both = labelled([[0, 0.51, 0.52, 0.2, 0.2], [0, 0.5, 0.5, 1, 1]], 128)
    both.kinds[1] = CROWD
    raw, targets = logits(0, 128, 2), assign([both], 128)
    DetectionLoss(Hyperparameters(), torch.ones(2), 3, 128)(raw, targets, targets.counts, 1).sum().backward()
    assert (
        sum(int(level.grad[..., 4].count_nonzero()) for level in raw) == len(assign([alone], 128).slots) > 0
    )


@given(st.lists(st.integers(1, 300), min_size=1, max_size=6), st.sampled_from([0, 0.5, 1]))
def test_class_weights_favour_the_rare_and_keep_the_loss_size(counts, balance):
    labels = labelled(
        [[number, 0.5, 0.5, 0.2, 0.2] for number, count in enumerate(counts) for _ in range(count)], 64
    )
    weights = class_weights(labels, len(counts), balance).numpy()
    assert weights @ counts == pytest.approx(sum(counts), rel=1e-5)
    assert weights[np.argmin(counts)] / weights[np.argmax(counts)] == pytest.approx(
        min((max(counts) / min(counts)) ** balance, 10), rel=1e-5
    )


def test_a_class_weight_scales_the_gradient_of_its_boxes_alone():
    targets = assign([labelled([[0, 0.2, 0.2, 0.1, 0.1], [1, 0.8, 0.8, 0.1, 0.1]], 128)], 128)

    def gradient(weights):
        raw = logits(0.3, 128, 2)
        DetectionLoss(Hyperparameters(), torch.tensor(weights), 3, 128)(
            raw, targets, targets.counts, 1
        ).sum().backward()
        return raw[0].grad.permute(0, 2, 3, 1, 4).flatten(0, 3)

    expected = gradient([1.0, 1.0])
    rare = targets.slots[(targets.classes == 1) & (targets.levels == 0)]
    expected[rare] *= 3
    assert len(rare) and torch.allclose(gradient([1.0, 3.0]), expected)
