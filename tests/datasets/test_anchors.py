import numpy as np
import pytest

from tests.datasets.sources import voc, voc_files
from yolov5_dist.datasets.anchors import fit_anchors, fit_histogram
from yolov5_dist.datasets.histogram import BoxHistogram
from yolov5_dist.model.spec import load_spec

OWN = np.array(load_spec("yolov5s").anchors)


def histogram_of(*blocks):
    histogram = BoxHistogram()
    for sizes in blocks:
        histogram.add(np.hstack([np.zeros_like(sizes), sizes]), np.full(sizes.shape, 640))
    return histogram


def exact_recall(sizes, anchors):
    ratios = sizes[:, None] / anchors.reshape(-1, 2)
    return (np.maximum(ratios, 1 / ratios).max(axis=2).min(axis=1) < 4).mean()


def test_anchors_that_fit_stay():
    fit = fit_histogram(histogram_of(np.random.default_rng(0).uniform(20, 200, (500, 2))), OWN, 640)
    assert (fit.replaced, fit.anchors.tolist()) == (False, OWN.tolist())
    assert fit.best_possible_recall == pytest.approx(1)


def test_thin_boxes_get_their_own_whatever_the_blocks():
    sizes = np.random.default_rng(0).uniform([100, 2], [600, 30], (2000, 2))
    fit = fit_histogram(histogram_of(sizes), OWN, 640)
    assert fit.replaced
    assert exact_recall(sizes, OWN) < 0.9 < 0.99 < exact_recall(sizes, fit.anchors)
    assert fit.best_possible_recall == pytest.approx(exact_recall(sizes, fit.anchors), abs=0.005)
    assert (np.diff(fit.anchors.prod(axis=2).ravel()) >= 0).all()
    assert (fit_histogram(histogram_of(sizes[700:], sizes[:700]), OWN, 640).anchors == fit.anchors).all()


def test_placeholders_are_fitted_to_the_training_split_alone(make):
    files = voc_files(range(3), "train", "train") | voc_files([3], "val", "val")
    version = make(files | {"val/3.xml": voc(("cat", 0, 0, 80, 1))})
    fit = fit_anchors(version, np.arange(18).reshape(3, 3, 2), 160, force=True)
    assert fit.best_possible_recall == 1
    assert np.abs(fit.anchors.reshape(-1, 2) - [60, 48]).max(axis=1).min() < 1.5
