import json
import subprocess
import sys

import numpy as np
import pytest

from tests.inference.media import encoded, picture, write_image
from yolov5_dist.errors import InputError
from yolov5_dist.inference import detector as detector_module
from yolov5_dist.inference.detector import Detector


def as_lists(results):
    return [(found.boxes.tolist(), found.scores.tolist(), found.names) for found in results]


def test_boxes_match_the_reference(shared):
    golden = json.loads((shared / "golden/yolov5n-detections.json").read_bytes())
    detector = Detector.load(shared / "weights/yolov5n.pt", device="cpu", half=False)
    results = detector([shared / "data/voc100/images" / name for name in golden])
    assert len(results) == 25
    for found, expected in zip(results, golden.values(), strict=True):
        assert found.names == [row["name"] for row in expected]
        assert found.scores.tolist() == pytest.approx([row["score"] for row in expected], abs=1e-3)
        assert found.boxes == pytest.approx(np.reshape([row["box"] for row in expected], (-1, 4)), abs=1)


@pytest.mark.parametrize("half", [True, False])
def test_a_result_does_not_depend_on_batch_mates(shared, half):
    images = sorted((shared / "data/voc100/images").iterdir())[:12]
    detector = Detector.load(shared / "weights/yolov5n.pt", device="cpu", imgsz=320, half=half)
    for together, image in zip(detector(images), images, strict=True):
        (alone,) = detector([image])
        assert together.names == alone.names and together.boxes == pytest.approx(alone.boxes, abs=0.01)


def test_paths_bytes_and_arrays_agree(weights, tmp_path):
    path, pixels = write_image(tmp_path / "кот.png"), picture(0)
    backwards = pixels[..., ::-1].copy()[..., ::-1]
    first, *others = as_lists(Detector.load(weights)([path, str(path), encoded(pixels), pixels, backwards]))
    assert first[0] and others == [first] * 4


def test_results_keep_their_order_when_memory_forces_small_batches(weights, monkeypatch):
    detector = Detector.load(weights)
    images = [picture(seed, *[(96, 40), (40, 96), (70, 70)][seed % 7 % 3]) for seed in range(30)]
    alone = [len(detector([image])[0]) for image in images]
    monkeypatch.setattr(detector_module, "MAX_WAITING_BYTES", 100_000)
    assert len(set(alone)) > 3 and [len(found) for found in detector(iter(images))] == alone


def test_one_bad_image_does_not_stop_the_others(weights, tmp_path):
    detector, good = Detector.load(weights), picture(0)
    bad = [b"", b"text", tmp_path / "gone.jpg", tmp_path, good / 255, good[..., 0], good[:0], None]
    first, *errors, last = detector.attempt([good, *bad, good])
    assert as_lists([first]) == as_lists([last]) and all(isinstance(each, InputError) for each in errors)
    assert "Image 2" in str(errors[1]) and "gone.jpg" in str(errors[2]) and "uint8 RGB" in str(errors[4])
    with pytest.raises(InputError, match="Image 1"):
        detector([good, b"text"])
    assert detector([]) == []


def test_options(weights):
    detector, images = Detector.load(weights), [picture(0)]
    (usual,) = detector(images)
    assert set(usual.names) == {"猫", "../dog"} and usual.scores.min() > 0.25
    assert (
        set(detector(images, classes=["猫"])[0].names) == set(detector(images, classes=0)[0].names) == {"猫"}
    )
    assert detector(images, max_det=2)[0].scores.tolist() == usual.scores[:2].tolist()
    assert len(detector(images, agnostic=True)[0]) < len(usual) < len(detector(images, iou=0.9)[0])
    assert len(Detector.load(weights, augment=True)(images)[0]) > len(usual)


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        ("a.jpg", {}, r"\[image\]"),
        (picture(0), {}, r"\[image\]"),
        ([], {"conf": 25}, "from 0 to 1"),
        ([], {"iou": float("nan")}, "from 0 to 1"),
        ([], {"classes": ["dog"]}, "Did you mean '../dog'"),
        ([], {"classes": [2]}, "0 to 1"),
    ],
)
def test_wrong_calls(weights, images, options, message):
    with pytest.raises(InputError, match=message):
        Detector.load(weights)(images, **options)


def test_a_device_that_is_not_there(weights):
    with pytest.raises(InputError, match="no device '99'"):
        Detector.load(weights, device="99")


def test_a_detector_needs_few_libraries(weights):
    code = (
        "import sys, numpy; from yolov5_dist.inference.detector import Detector\n"
        "Detector.load(sys.argv[1])([numpy.zeros((9, 9, 3), 'uint8')]); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, weights], encoding="utf-8").split()
    unwanted = {"ray", "mlflow", "pydantic", "torchvision", "matplotlib", "sympy", "yolov5_dist.storage"}
    assert not unwanted & set(loaded)
