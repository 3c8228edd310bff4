import json
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.datasets.sources import (
    BOX,
    boxes_of,
    photo,
    prepared,
    splits_of,
    stored,
    voc,
    voc_files,
    write,
    yolo_files,
)
from yolov5_dist.datasets import ledger
from yolov5_dist.datasets.demo import draw_dataset
from yolov5_dist.datasets.store import versions_by_source
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.errors import InputError
from yolov5_dist.storage import locate


def spoil_unnoticeably(path):
    """If the file is read again, it is quarantined."""
    status = path.stat()
    path.write_bytes(b"x" * status.st_size)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_added_files_alone_are_read_and_nothing_moves(source, storage):
    first = prepared(write(source, voc_files(range(100))), storage)
    for path in source.glob("*/*"):
        spoil_unnoticeably(path)
    second = prepared(write(source, voc_files([100, 101])), storage)
    assert (first.images_read, second.images_read, second.version.quarantined) == (100, 2, 0)
    assert splits_of(first.version).items() < splits_of(second.version).items()
    assert first.version.shards.keys() < second.version.shards.keys()
    assert second.version.changes["images"] == {
        "added": 2,
        "removed": 0,
        "replaced": 0,
        "relabelled": 0,
        "moved": 0,
    }
    assert [v.id for v in versions_by_source(locate(storage))[str(source)]] == [
        second.version.id,
        first.version.id,
    ]


def test_a_label_edit_of_the_same_length_is_noticed_without_reading_the_image(make, source, storage):
    first = make(voc_files(range(5)))
    spoil_unnoticeably(source / "JPEGImages/2.jpg")
    second = prepared(write(source, {"Annotations/2.xml": voc(("dog", *BOX[1:]))}), storage)
    assert second.images_read == 0
    assert boxes_of(second.version)["JPEGImages/2.jpg"] == [("dog", *BOX[1:])]
    assert (second.version.changes["images"]["relabelled"], second.version.changes["new_classes"]) == (
        1,
        ["dog"],
    )
    assert boxes_of(DatasetVersion.open(first.location))["JPEGImages/2.jpg"] == [BOX]


def test_the_id_depends_on_content_alone(make, tmp_path, monkeypatch):
    first = make(voc_files(range(12)))
    monkeypatch.setattr(ledger, "BLOCK_SAMPLES", 5)
    other = prepared(
        write(tmp_path / "copy", voc_files(range(12), "pics", "xml")), tmp_path / "storage"
    ).version
    assert (other.id, len(other.shards)) == (first.id, 3)
    assert other.hashes("train") == first.hashes("train") == list(first.split("train").hashes)
    assert other.split("val").sources[0].startswith("pics/")


def test_an_image_that_was_away_returns_to_its_split(make, source):
    first = splits_of(make(voc_files(range(30))))
    away = next(image for image, split in first.items() if split == "test")
    data = (source / away).read_bytes()
    (source / away).unlink()
    make(voc_files(range(30, 40)))
    assert splits_of(make({away: data}))[away] == "test"


def test_a_version_is_a_source_by_id_or_location(make, storage, tmp_path):
    version = make(voc_files(range(4)))
    assert prepared(version.id, storage).version == pickle.loads(pickle.dumps(version))
    assert prepared(version.location, tmp_path / "elsewhere").version == version
    with pytest.raises(InputError, match="no dataset version"):
        prepared("0" * 16, storage)
    with pytest.raises(InputError, match="'ignore' cannot change"):
        prepared(version.id, storage, ignore=("cat",))
    (version.location / "index.json").write_bytes(json.dumps({"format": 99}).encode())
    with pytest.raises(InputError, match="newer"):
        prepared(version.id, storage)


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ("images/[0-4].jpg", "images fell from 20 to 15"),
        ("labels/[01].txt", "without labels rose from 0% to 10%"),
    ],
)
def test_a_half_finished_upload_is_refused_unless_allowed(make, source, storage, lost, message):
    first = make(yolo_files(range(20)))
    for path in source.glob(lost):
        path.unlink()
    for _ in range(2):
        with pytest.raises(InputError, match=f"{message}.*--allow-shrink"):
            make()
    assert [version.id for version in versions_by_source(locate(storage))[str(source)]] == [first.id]
    assert make(allow_shrink=True).id == make().id != first.id


def test_lost_shards_are_named_and_made_again(make, storage):
    version = make(voc_files(range(4)))
    shutil.rmtree(storage / "datasets/shards")
    with pytest.raises(InputError, match="missing"):
        version.split("train")
    make()
    assert stored(DatasetVersion.open(version.location), "JPEGImages/1.jpg") == photo(1)


def test_two_prepares_at_once(source, storage):
    write(source, voc_files(range(40)))
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda _: prepared(source, storage).version, range(2))
    assert one.id == other.id
    assert len(boxes_of(DatasetVersion.open(one.location))) == 40


def test_the_demo_has_its_defects_and_redraws_nothing(source, storage):
    draw_dataset(source, images=30)
    version = prepared(source, storage).version
    assert version.classes == ["circle", "square", "triangle"]
    assert version.findings.keys() == {
        "unreadable-image",
        "empty-box",
        "duplicate-box",
        "swapped-corners",
        "missing-end-marker",
    }
    draw_dataset(source, images=30)
    assert prepared(source, storage).images_read == 0
