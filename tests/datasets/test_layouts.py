import os
import re
import sys

import pytest

from tests.datasets.sources import (
    BOX,
    boxes_of,
    coco,
    photo,
    prepared,
    splits_of,
    voc,
    voc_files,
    write,
    yolo_files,
)
from yolov5_dist.errors import InputError

YOLO = yolo_files(range(3), "train/images", "train/labels") | yolo_files([3], "valid/images", "valid/labels")
YOLO_SPLITS = {f"train/images/{n}.jpg": "train" for n in range(3)} | {"valid/images/3.jpg": "val"}


@pytest.mark.parametrize(
    "paths",
    [
        "train: train/images\nval: valid/images",
        "train: ../train/images\nval: ../valid/images\ntest: ../test/images",
        'train: "C:\\Users\\new\\set\\train\\images"\nval: D:\\set\\val\\images\\',
        "path: /content/gone\ntrain: [train]\nvalidation:\n\t- ./valid/images/\ntest:",
        "path: train\ntrain: images\nval: ../valid/images\ndownload: !!python/object/apply:os.abort []",
        "train:\xa0train/images\rval: valid/images\r",
        "train: lists/a.txt\nval: /gone/lists/b.txt",
        "",
    ],
)
def test_yaml_paths(make, paths):
    lists = {
        "lists/a.txt": "../train/images/0.jpg\r\n\r\ntrain\\images\\1.jpg\r\n/gone/train/images/2.JPG",
        "lists/b.txt": "./valid/images/3.jpg".encode("utf-16"),
    }
    version = make(YOLO | lists | {"my set.yml": f"{paths}\nnames: [no, 1, 1.10]\n", "hyp.yaml": "lr0: 0.1"})
    assert splits_of(version) == YOLO_SPLITS
    assert version.classes == ["no", "1", "1.10"]


def test_a_yaml_may_lie_elsewhere_and_lean_on_the_current_folder(source, storage, tmp_path, monkeypatch):
    monkeypatch.chdir(write(source, YOLO))
    write(tmp_path, {"configs/set.yaml": "train: train/images\nval: valid/images\nnames: {1: dog, 0: cat}"})
    version = prepared(tmp_path / "configs/set.yaml", storage).version
    assert list(boxes_of(version).values()) == [[("cat", 30, 16, 50, 48)]] * 4
    write(source, {"valid/labels/3.txt": "1 0.5 0.5 0.25 0.5\n"})
    assert prepared(tmp_path / "configs/set.yaml", storage).version.id != version.id


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: gone\nval: valid\nnames: [a]", "'train: gone' matches no folder"),
        ("train: /gone/images\nnames: [a]", "could mean train/images or valid/images"),
        ("train: train\nnc: 2\nnames: [a]", "'nc' is 2"),
        ("train: train\nnames: {1: a}", "without a gap"),
        ("train: train\nnames: [a", "not valid YAML"),
        ("train: train\nnames: &a [*a]", "data.yaml"),
    ],
)
def test_a_faulty_yaml_is_named(make, text, message):
    with pytest.raises(InputError, match=message):
        make(YOLO | {"data.yaml": text})


def test_pose_rows_are_boxes_when_the_yaml_says_so(make):
    files = yolo_files(range(3), row="0 0.5 0.5 0.25 0.5 0.1 0.1 2 0.9 0.9 2")
    version = make(files | {"d.yaml": "train: images\nval: images\nkpt_shape: [2, 3]\nnames: [cat]"})
    assert list(boxes_of(version).values()) == [[("cat", 30, 16, 50, 48)]] * 3
    assert version.findings == {"drawn-val": 1}


def test_a_yaml_wins_and_otherwise_competing_sets_are_offered(make, source, storage):
    files = (
        voc_files(range(5), "all", "all")
        | yolo_files(range(5), "all", "all")
        | voc_files(range(5), "all", "old")
    )
    with pytest.raises(InputError, match="competing") as refusal:
        make(files)
    offers = re.findall(r'--annotations "(.*)"', str(refusal.value))
    assert [make(annotations=offer).source_format for offer in offers] == ["VOC", "VOC", "YOLO"]
    assert make({"any.yaml": "train: all\nnames: [cat]"}).source_format == "YOLO"


def test_dead_paths_in_lists_match_by_their_tail(make):
    files = {f"train_data/images/{name}/0.jpg": photo(n) for n, name in enumerate(("train", "val"))}
    files |= {f"train_data/labels/{name}/0.txt": "0 .5 .5 .2 .2" for name in ("train", "val")}
    expected = {f"train_data/images/{name}/0.jpg": name for name in ("train", "val")}
    assert splits_of(make(files)) == expected
    assert (
        splits_of(make({f"{name}.txt": f"D:\\test\\images\\{name}\\0.jpg" for name in ("train", "val")}))
        == expected
    )


def test_annotations_apart_keep_the_yamls_names(make, tmp_path):
    labels = write(tmp_path / "test/labels", {f"{n}.txt": "1 .5 .5 .2 .2" for n in range(3)})
    version = make(yolo_files(range(3)) | {"data.yaml": "names: [cat, dog]"}, annotations=labels)
    assert boxes_of(version)["images/0.jpg"][0][0] == "dog"


def test_label_studio_export(make):
    version = make(
        yolo_files(range(3))
        | {"classes.txt": "狗\r\n".encode("gbk"), "notes.json": '{"categories": [{"id": 0}], "info": {}}'}
    )
    assert (version.classes, version.findings) == (["狗"], {})


def test_each_folder_may_have_its_own_order_of_names(make):
    version = make(YOLO | {"train/labels/classes.txt": "cat\ndog", "valid/labels/classes.txt": "dog\ncat"})
    boxes = boxes_of(version)
    assert (boxes["train/images/0.jpg"][0][0], boxes["valid/images/3.jpg"][0][0]) == ("cat", "dog")


def test_clutter_is_not_data(make, source):
    clean = make(voc_files(range(4)))
    clutter = [
        "__MACOSX/JPEGImages/._0.jpg",
        "JPEGImages/._1.jpg",
        ".ipynb_checkpoints/0.jpg",
        "SegmentationClass/0.png",
        "masks/1.png",
    ]
    version = make(
        dict.fromkeys(clutter, photo(9)) | {"JPEGImages/0.txt": "A cat on a mat", "Annotations/._0.xml": "x"}
    )
    assert (version.id, version.findings) == (clean.id, {})


def test_storage_inside_the_source_is_not_data(source):
    write(source, voc_files(range(4)))
    first = prepared(source, source / "runs").version
    write(source, {"runs/detect/0.jpg": photo(9)})
    for storage in ("runs", "other"):
        version = prepared(source, source / storage).version
        assert (version.id, version.findings) == (first.id, {})
    with pytest.raises(InputError, match="only ever read"):
        prepared(source, source)


def test_pairing(make):
    images = [
        "pics/A.JPG",
        "pics/e\u0301.png",
        "pics/b.jpeg",
        "far/away/c.jpg",
        "pics/renamed.jpg",
        "pics/two.jpg",
        "pics/two.png",
    ]
    labels = {
        "notes/a.XML": "",
        "notes/é.xml": "",
        "notes/b.jpeg.xml": "A.JPG",
        "notes/c.xml": "",
        "notes/old.xml": "C:\\x\\renamed.jpg",
    }
    labels |= {"notes/two.xml": "", "notes/copy.xml": "A.JPG"}
    version = make(
        {name: photo(n) for n, name in enumerate(images)}
        | {name: voc(("cat", n, 1, 30, 30), filename=named) for n, (name, named) in enumerate(labels.items())}
    )
    assert {image: boxes[0][1] for image, boxes in boxes_of(version).items()} == {
        name: n for n, name in enumerate(images[:5])
    }
    assert (version.findings, version.quarantined) == ({"ambiguous-pairing": 2, "missing-image": 1}, 2)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_file_names_that_are_not_unicode(make):
    name = os.fsdecode("图片".encode("gbk"))
    version = make(
        voc_files(range(3), name, name) | {f"{name}/{name}.jpg": b"", f"{name}/{name}.xml": voc(BOX)}
    )
    assert (len(boxes_of(version)), version.quarantined) == (3, 1)


def test_frames_numbered_alike_keep_their_own_labels(make):
    files = {f"images/clip{n}/0.jpg": photo(n) for n in range(12)}
    version = make(files | {f"xml/clip{n}/0.xml": voc(("cat", n, 1, 30, 30)) for n in range(12)})
    assert {i: boxes[0][1] for i, boxes in boxes_of(version).items()} == {
        name: n for n, name in enumerate(files)
    }


def test_several_years_with_lists(make):
    files = {}
    for year in (2007, 2012):
        files |= {f"VOC{year}/JPEGImages/{n}.jpg": photo(year * 10 + n) for n in range(4)}
        files |= {f"VOC{year}/Annotations/{n}.xml": voc((str(year), *BOX[1:])) for n in range(4)}
    lists = {
        "2007/trainval": "0\n1\n2",
        "2007/val": "2",
        "2007/test": "3",
        "2007/cat_val": "0 1",
        "2012/train": "3\n7",
        "2012/val": "0",
    }
    version = make(
        files | {f"VOC{name.replace('/', '/ImageSets/Main/')}.txt": text for name, text in lists.items()}
    )
    assert {re.sub(r"\D", "", image): split for image, split in splits_of(version).items()} == {
        "20070": "train",
        "20071": "train",
        "20072": "val",
        "20073": "test",
        "20123": "train",
        "20120": "val",
    }
    assert all(boxes[0][0] in image for image, boxes in boxes_of(version).items())
    assert version.findings == {"unlisted-image": 2, "missing-image": 1}


def test_coco_files_name_their_splits(make):
    files = {
        f"{name}2017/{n}.jpg": photo(n + 5 * (name == "val")) for name in ("train", "val") for n in range(2)
    }
    for name in ("instances_train", "instances_val", "person_keypoints_val"):
        files[f"annotations/{name}2017.json"] = coco(["0.jpg", "1.jpg"], ("dog", "cat"))
    version = make(files)
    assert all(image.startswith(split) for image, split in splits_of(version).items())
    assert (version.classes, version.splits["val"]) == (["dog", "cat"], {"images": 2, "boxes": 2})
    for damaged in (coco(["0.jpg"])[:-20], ""):
        with pytest.raises(InputError, match=r"instances_val2017.json as COCO.*cut short"):
            make({"annotations/instances_val2017.json": damaged})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "does not exist"),
        ({"a.xml": voc(BOX)}, "no images"),
        ({"set.zip": "PK"}, "Unpack set.zip"),
        ({"a.heic": "x"}, "Convert files such as a.heic"),
        ({"a.jpg": photo(0)}, "no annotations"),
        ({"a.jpg": photo(0), "b.xml": voc(BOX)}, "b.xml finds none called b"),
        (
            {"a.jpg": photo(0), "a.json": '{"version": "5", "shapes": []}'},
            "LabelMe JSON, which is not supported",
        ),
        ({"a.jpg": photo(0), "a.txt": "Car" + " 0.0" * 14}, "KITTI"),
        ({"a.jpg": photo(0), "a.xml": voc()}, "no boxes"),
    ],
)
def test_sources_that_are_no_dataset(make, files, message):
    with pytest.raises(InputError, match=message):
        make(files)
