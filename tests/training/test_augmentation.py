import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.training.rig import ALONE, drawn_data, drawn_split, plan_in
from yolov5_dist.inference.letterbox import FILL
from yolov5_dist.progress import SILENT
from yolov5_dist.training.augmentation import Augmenter
from yolov5_dist.training.color import color_matrix, scale_hsv
from yolov5_dist.training.hyperparameters import Hyperparameters
from yolov5_dist.training.image_cache import ImageCache, Room
from yolov5_dist.training.parts import assemble
from yolov5_dist.training.recent_images import Picture
from yolov5_dist.training.warp import Tile, painted, random_warp, shift

NO_COLOUR = {"hsv_h": 0, "hsv_s": 0, "hsv_v": 0}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return ImageCache(
        drawn_split(tmp_path_factory.mktemp("split"), 12, class_count=1),
        96,
        ALONE,
        Room("ram", 2**30),
        reduced=True,
    )


def draw(images, seed, mosaic, side=96, **hyp):
    output = np.empty((side, side, 3), np.uint8)

    def by_age(age):
        index = (seed + age) % len(images)
        return Picture(images.pixels(index), images.labels(index))

    augmenter = Augmenter(images.side, Hyperparameters(**hyp))
    return output, augmenter.draw(by_age, output, np.random.default_rng(seed), mosaic=mosaic)


def red(pixels):
    return pixels[..., 0].astype(int) - pixels[..., 1] > 128


@given(
    st.integers(0, 10**6),
    st.sampled_from([64, 96, 128]),
    st.sampled_from([0, 30]),
    st.sampled_from([0, 0.001]),
)
def test_a_box_stays_tight_around_its_object(images, seed, side, degrees, perspective):
    geometry = {
        "degrees": degrees,
        "shear": degrees / 5,
        "perspective": perspective,
        "scale": 0.2,
        "flipud": 0.5,
    }
    pixels, labels = draw(images, seed, False, side, translate=0, **geometry, **NO_COLOUR)
    (box,) = labels.boxes
    rows, columns = np.nonzero(red(pixels))
    if box.min() > 0 and box.max() < side:
        # A turned corner is sharp, and its tip fades before it ends.
        tolerance = 2.5 if degrees else 1
        assert box == pytest.approx(
            [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=tolerance
        )


@given(st.integers(0, 10**6))
def test_a_mosaics_boxes_hold_its_objects(images, seed):
    pixels, labels = draw(images, seed, True, flipud=0.5, **NO_COLOUR)
    unlabelled = red(pixels)
    for left, top, right, bottom in labels.boxes:
        assert 0 <= left < right <= 96 and 0 <= top < bottom <= 96
        assert red(pixels)[int(top) + 1 : int(bottom), int(left) + 1 : int(right)].mean() > 0.6
        unlabelled[int(top) : int(bottom) + 1, int(left) : int(right) + 1] = False
    # Only slivers at the edges may go without a label.
    assert not unlabelled[20:-20, 20:-20].any()


@given(st.integers(0, 10**6), st.sampled_from([0, 30]), st.sampled_from([0, 0.001]))
def test_painting_equals_warping_the_whole_canvas(seed, degrees, perspective):
    random = np.random.default_rng(seed)
    # Some tiles reach past the canvas, and some miss it.
    tiles = [
        Tile(random.integers(0, 256, (50, 70, 3), np.uint8), None, *random.integers(-80, 110, 2).tolist())
        for _ in range(4)
    ]
    hyp = Hyperparameters(degrees=degrees, perspective=perspective, scale=0.7, translate=0.9)
    warp = random_warp((96, 96), (80, 64), 1, hyp, random)
    padded = np.full((300, 300, 3), FILL, np.uint8)
    for tile in tiles:
        padded[100 + tile.top :, 100 + tile.left :][:50, :70] = tile.pixels
    matrix = shift(-0.5, -0.5) @ warp.matrix @ shift(0.5, 0.5)
    expected = cv2.warpPerspective(padded[100:196, 100:196], matrix, (80, 64), borderValue=(FILL,) * 3)
    assert np.abs(painted(tiles, warp, (80, 64)).astype(int) - expected).max() <= 1


def test_mixup_keeps_the_labels_of_both_mosaics(images):
    plain, mixed = (
        sum(len(draw(images, seed, True, mixup=chance)[1]) for seed in range(40)) for chance in (0, 1)
    )
    assert 1.6 < mixed / plain < 2.4


@pytest.mark.parametrize("gains", [(1.015, 1.7, 0.6), (0.985, 0.3, 1.4), (1.3, 1, 1), (1.9, 1, 1)])
def test_hsv_gains_wrap_the_hue_and_clip_the_rest(gains):
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    hsv = cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV) * np.array(gains)
    hsv[..., 0] %= 180
    expected = cv2.cvtColor(hsv.clip(0, 255).astype(np.uint8), cv2.COLOR_HSV2RGB)
    output = np.empty_like(pixels)
    scale_hsv(pixels, output, *gains)
    assert np.abs(output.astype(int) - expected).max() <= 10  # one step of hue


def test_the_colour_matrix_scales_grey_by_value_alone():
    assert color_matrix(1, 1, 1) == pytest.approx(np.eye(3))
    assert color_matrix(1.01, 1.5, 0.8) @ [100, 100, 100] == pytest.approx([80, 80, 80])
    assert color_matrix(1, 0, 1) @ [90, 30, 0] == pytest.approx([40, 40, 40])


@pytest.mark.parametrize("settings", [{}, {"rect": True}, {"multi_scale": True, "mixup": 0.5}])
def test_threads_and_processes_load_the_same_batches(tmp_path, settings):
    batches = assemble(plan_in(tmp_path, **settings), drawn_data(tmp_path, train=10), ALONE, SILENT).batches
    loaded = [list(batches.from_threads(range(2, 6))), list(batches.from_processes(range(2, 6), 2))]
    for threaded, forked in zip(*loaded, strict=True):
        assert torch.equal(threaded.images, forked.images)
        assert torch.equal(threaded.targets.slots, forked.targets.slots)
    assert not torch.equal(loaded[0][0].images, batches[5].images)
