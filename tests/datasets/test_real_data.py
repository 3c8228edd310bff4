import hashlib
import shutil

import numpy as np
import pytest

from tests.datasets.sources import boxes_of, prepared, stored, write
from yolov5_dist.datasets.formats import voc
from yolov5_dist.errors import InputError


def snapshot(folder):
    return {
        p: (p.stat().st_mtime_ns, p.is_file() and hashlib.sha256(p.read_bytes()).digest())
        for p in folder.rglob("*")
    }


@pytest.mark.parametrize(
    ("name", "images", "boxes", "findings"),
    [
        ("bccd", [205, 87, 72], 4886, {"empty-box": 2}),
        ("cards", [266, 30, 67], 670, {"drawn-val": 1}),
        ("raccoon", [160, 20, 20], 217, {"duplicate-image": 4}),
        ("roboflow-v5-cells", [32, 3, 3], 3947, {}),
    ],
)
def test_public_sets_are_read_as_they_lie(shared, storage, name, images, boxes, findings):
    source = shared / "data" / name
    before = snapshot(source)
    version = prepared(source, storage).version
    assert [split["images"] for split in version.splits.values()] == images
    assert sum(split["boxes"] for split in version.splits.values()) == boxes
    assert version.findings == findings
    first = version.split("train").sources[0]
    assert stored(version, first) == (source / first).read_bytes()
    assert snapshot(source) == before


def test_every_offered_copy_of_voc100_gives_the_same_boxes(shared, storage):
    with pytest.raises(InputError, match="competing") as refusal:
        prepared(shared / "data/voc100", storage)
    offers = [
        line.split("--annotations ")[1].rsplit("  (")[0].strip('"')
        for line in str(refusal.value).splitlines()[1:]
    ]
    assert len(offers) == 5
    reference, *others = (
        boxes_of(prepared(shared / "data/voc100", storage, annotations=o).version) for o in offers
    )
    assert sum(map(len, reference.values())) == 273
    for copy in others:
        assert sum(map(len, copy.values())) == 273
        for image, boxes in reference.items():
            for name, *box in boxes:
                assert any(n == name and np.abs(np.subtract(b, box)).max() <= 1 for n, *b in copy[image])


FIXTURES = {
    "coco_dataset/coco_instances": {
        "images/train/a.jpg": [("b", 2, 2, 5, 3)],
        "images/val/b.jpg": [("a", 0, 0, 1, 2), ("b", 0, 0, 1, 9)],
    },
    "coco_dataset/coco_roboflow": {"train/a.jpg": [("b", 2, 2, 5, 3)]},
    "cvat_dataset/for_images/export_project": {
        "images/Validation/img1.jpg": [("label1", 1, 2, 6, 5)],
        "images/Test/img0.jpg": [("label1", 0, 2, 4, 4)],
    },
    "cvat_dataset/for_images/export_task": {"images/img0.jpg": [("label1", 0, 2, 4, 4)]},
    "roboflow_dataset/coco": {"train/train_001.jpg": [("label_0", 2, 1, 5, 2)]},
    "roboflow_dataset/voc": {"train/train_001.jpg": [("label_0", 2, 1, 5, 2)]},
    "roboflow_dataset/yolo": {
        "train/images/train_001.jpg": [("label_0", 2, 1, 5, 2)],
        "val/images/val_001.jpg": [("label_0", 0, 0, 1, 2), ("label_1", 0, 0, 9, 1)],
    },
    "roboflow_dataset/yolo_obb": {"train/images/train_002.jpg": [("label_1", 1, 1, 5, 5)]},
    "voc_dataset/voc_dataset1": {"JPEGImages/2007_000001.jpg": [("cat", 1, 2, 3, 4), ("person", 4, 5, 6, 7)]},
    "voc_dataset/voc_dataset3": {"JPEGImages/2007_000001.jpg": [("cat", 1, 2, 3, 4)]},
    "yolo_dataset/annotations": {"Images/1.jpg": [("label_2", 0, 2, 4, 4), ("label_4", 3, 3, 5, 6)]},
    "yolo_dataset/labels": {"images/val/1.jpg": [("label_2", 0, 2, 4, 4), ("label_4", 3, 3, 5, 6)]},
    "yolo_dataset/strict": {"obj_train_data/1.jpg": [("label_2", 0, 2, 4, 4), ("label_4", 3, 3, 5, 6)]},
}


@pytest.mark.parametrize("name", FIXTURES)
def test_tool_fixtures(shared, source, storage, name):
    shutil.copytree(shared / "data/formats/datumaro" / name, source, copy_function=shutil.copyfile)
    # The fixtures' images are all blank, and identical ones would count as leaks.
    write(source, {path: path.read_bytes() + bytes(path) for path in source.rglob("*.jpg")})
    boxes = boxes_of(prepared(source, storage, for_training=False).version)
    assert {image: boxes[image] for image in FIXTURES[name]} == FIXTURES[name]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("datumaro/roboflow_dataset/yolo", "all 3 usable images are byte-identical"),
        ("datumaro/yolo_dataset/strict", "only one image is usable"),
        ("datumaro/voc_dataset/voc_dataset2", "no images"),
        ("voc-chinese-path", "no images"),
        ("pillow", "no annotations"),
    ],
)
def test_fixtures_that_are_no_dataset_say_why(shared, storage, name, message):
    with pytest.raises(InputError, match=message):
        prepared(shared / "data/formats" / name, storage)


def test_chinese_paths_read_alike_in_every_encoding(shared):
    files = list((shared / "data/formats/voc-chinese-path/Annotations").iterdir())
    assert len(files) == 40
    for path in files:
        text = path.read_text(encoding="utf-8")
        clean = voc.parse(path.read_bytes())
        assert len(clean.shapes) == text.count("<object>")
        assert voc.parse(text.encode("gbk")) == voc.parse(text.encode("utf-16")) == clean


def test_detections_and_csv_are_named(shared, storage):
    data = shared / "data"
    with pytest.raises(InputError, match="scored detections"):
        prepared(data / "voc100/images", storage, annotations=data / "voc100/dets")
    with pytest.raises(InputError, match="is CSV, which is not supported"):
        prepared(data / "raccoon", storage, annotations=data / "raccoon/data")
