import sys

import numpy as np
import pytest
from PIL import Image

from tests.datasets.sources import (
    BOX,
    boxes_of,
    encoded,
    photo,
    pixels,
    rows_of,
    stored,
    voc,
    voc_files,
    yolo_files,
)
from yolov5_dist import images
from yolov5_dist.boxes import DIFFICULT
from yolov5_dist.datasets import inspector
from yolov5_dist.errors import InputError

BASE = voc_files(range(4))
TO_STORED = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}


def marked(orientation):
    """An image as a camera stores it, with a white patch at BOX when upright, and the patch's stored box."""
    upright = pixels(orientation + 50) // 2
    upright[12:36, 10:40] = 255
    image = Image.fromarray(upright)
    array = np.array(image.transpose(Image.Transpose[TO_STORED[orientation]]) if orientation > 1 else image)
    ys, xs = np.nonzero(array[..., 0] == 255)
    return array, ("cat", xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_orientations_in_both_conventions(make, kind):
    files = {}
    for orientation in range(1, 9):
        array, stored_box = marked(orientation)
        data = encoded(array, kind, orientation)
        files |= {f"u{orientation}.jpg": data, f"u{orientation}.xml": voc(BOX)}
        if orientation >= 5:
            files |= {f"s{orientation}.jpg": data, f"s{orientation}.xml": voc(stored_box, size=(64, 80))}
    version = make(files)
    assert list(boxes_of(version).values()) == [[BOX]] * 12
    for split, index, _ in rows_of(version).values():
        upright = images.decode(split.encoded(index))
        assert upright.shape[1::-1] == tuple(split.sizes[index]) == (80, 64)
        assert upright[14:34, 12:38].min() > 200
    assert (version.findings["rotated-boxes"], version.findings["orientation-assumed"]) == (4, 3)


@pytest.mark.parametrize(
    ("xml", "boxes", "code"),
    [
        (voc(BOX, size=None), [BOX], "missing-size"),
        (voc(BOX, size=(0, 0)), [BOX], "missing-size"),
        (voc(("cat", 20, 24, 80, 72), size=(160, 128)), [BOX], "scaled-boxes"),
        (voc(("cat", 40, 36, 10, 12)), [BOX], "swapped-corners"),
        (voc(("cat", -5, 12, 99, 36)), [("cat", 0, 12, 80, 36)], "clipped-box"),
        (voc(BOX, ("cat", 5, 5, 5, 9)), [BOX], "empty-box"),
        (voc(BOX, ("cat", 90, 5, 99, 9)), [BOX], "empty-box"),
        (voc(BOX, BOX), [BOX], "duplicate-box"),
        (voc(), [], None),
        (None, None, "unlabelled-image"),
        (voc(BOX, size=(64, 80)), None, "size-mismatch"),
        (voc(("cat", 0.1, 0.2, 0.5, 0.6)), None, "unreadable-annotation"),
        ("", None, "unreadable-annotation"),
    ],
    ids=lambda value: "" if isinstance(value, str) and "<" in value else None,
)
def test_box_repairs(make, xml, boxes, code):
    version = make(
        BASE | {"JPEGImages/x.jpg": photo(9)} | ({} if xml is None else {"Annotations/x.xml": xml})
    )
    assert boxes_of(version).get("JPEGImages/x.jpg") == boxes
    assert version.findings == ({code: 1} if code else {})


def test_difficult_boxes_are_kept_and_marked(make):
    version = make(BASE | {"Annotations/0.xml": voc((*BOX, "<difficult>1</difficult>"))})
    split, index, _ = rows_of(version)["JPEGImages/0.jpg"]
    assert split.labels(index).kinds.tolist() == [DIFFICULT]


NOISE = np.random.default_rng(0).integers(0, 256, (128, 160, 3), np.uint8)
WHOLE = encoded(NOISE)
HALF = WHOLE[: len(WHOLE) * 6 // 10]
LOW = ("cat", 10, 12, 40, 100)


@pytest.mark.parametrize(
    ("data", "box", "kept", "code"),
    [
        (WHOLE + b"trailer", BOX, WHOLE + b"trailer", None),
        (encoded(NOISE, "PNG"), BOX, encoded(NOISE, "PNG"), None),
        (WHOLE[:-2], LOW, WHOLE, "missing-end-marker"),
        (HALF, BOX, True, "repaired-truncation"),
        (HALF + b"\xff\xd9", BOX, True, "repaired-truncation"),
        (HALF + bytes(5000), LOW, None, "truncated-image"),
        (HALF, LOW, None, "truncated-image"),
        (HALF + b"\xff\xd9", LOW, None, "truncated-image"),
        (encoded(NOISE, progressive=True)[:-3000], BOX, None, "truncated-image"),
        (encoded(NOISE, "PNG")[:-9000], BOX, None, "unreadable-image"),
        (b"", BOX, None, "unreadable-image"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_damaged_images(make, data, box, kept, code):
    version = make(BASE | {"JPEGImages/x.jpg": data, "Annotations/x.xml": voc(box, size=(160, 128))})
    assert version.findings == ({code: 1} if code else {})
    assert version.quarantined == (kept is None) == ("JPEGImages/x.jpg" not in boxes_of(version))
    if kept is True:
        repaired = images.decode(stored(version, "JPEGImages/x.jpg")).astype(int)
        assert np.abs(repaired[:48] - images.decode(WHOLE)[:48]).mean() < 5
    elif kept:
        assert stored(version, "JPEGImages/x.jpg") == kept


def test_lost_rows_turn_with_the_image(make):
    data = encoded(NOISE, orientation=6)[: len(HALF)]  # The stored bottom is the upright left.
    left, right = (voc(("cat", x, 10, x + 20, 150), size=(128, 160)) for x in (5, 100))
    boxes = boxes_of(make(BASE | {"l.jpg": data, "l.xml": left, "r.jpg": data, "r.xml": right}))
    assert ("l.jpg" in boxes, "r.jpg" in boxes) == (False, True)


def test_max_side_shrinks_images_and_boxes(make):
    version = make(BASE, max_side=40)
    assert boxes_of(version)["JPEGImages/0.jpg"] == [("cat", 5, 6, 20, 18)]
    assert images.upright_size(stored(version, "JPEGImages/0.jpg")) == (40, 32)


def test_yolo_backgrounds_and_quarantines(make):
    files = yolo_files(range(6)) | {
        "classes.txt": "cat\n",
        "images/none.jpg": photo(9),
        "plots/a.png": photo(8),
    }
    version = make(files | {"labels/0.txt": "", "labels/1.txt": "1 .5 .5 .1 .1", "labels/2.txt": "oops"})
    boxes = boxes_of(version)
    assert boxes["images/none.jpg"] == boxes["images/0.jpg"] == []
    assert not boxes.keys() & {"images/1.jpg", "images/2.jpg", "plots/a.png"}
    assert version.findings == dict.fromkeys(
        ["unreadable-annotation", "unknown-class", "unlabelled-image", "background-image"], 1
    )


def test_a_broken_link_to_a_label_is_no_background(make, source):
    make(yolo_files(range(12)))
    (source / "labels/0.txt").unlink()
    (source / "labels/0.txt").symlink_to("gone")
    version = make()
    assert "images/0.jpg" not in boxes_of(version)
    assert version.findings["broken-link"] == 1


def test_too_many_quarantines_give_a_report_and_no_version(make, storage):
    with pytest.raises(InputError, match=r"4 of 12 images are quarantined.*looks like pixels") as refusal:
        make(yolo_files(range(8)) | yolo_files(range(8, 12), row="0 40 32 20 32"))
    report = storage / str(refusal.value).split("Report: ")[1]
    assert "No version was made" in report.read_text(encoding="utf-8")
    assert not (storage / "datasets/versions").exists()


CRASHING = """
import os
from yolov5_dist.datasets import inspector
sound = inspector.inspect
inspector.inspect = lambda data, side: os.abort() if data.endswith(b"crash") else sound(data, side)
inspector.serve()
"""


def test_a_file_that_crashes_the_decoder_costs_only_itself(make, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(inspector, "COMMAND", [sys.executable, "-c", CRASHING])
    monkeypatch.setattr(inspector, "IDLE", [])
    version = make(BASE | {"JPEGImages/1.jpg": photo(1) + b"crash"})
    assert version.findings == {"decoder-crash": 1}
    assert sorted(boxes_of(version)) == ["JPEGImages/0.jpg", "JPEGImages/2.jpg", "JPEGImages/3.jpg"]
