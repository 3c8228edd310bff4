import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.commands import run_json
from tests.datasets.sources import boxes_of, photo, prepared, stored, voc_files, yolo_files
from tests.storage.faults import faulty_store
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.errors import UnavailableError
from yolov5_dist.storage import locate, s3

FILES = voc_files(range(10))


def upload(address, files):
    for name, content in files.items():
        (locate(address) / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return address


def test_ray_workers_read_and_write_s3(bucket, make):
    result = run_json("prepare", "--data", upload(f"{bucket}/set", FILES), "--storage", f"{bucket}/runs")
    assert result["version"] == make(FILES).id
    assert stored(DatasetVersion.open(locate(result["location"])), "JPEGImages/3.jpg") == photo(3)


def test_a_yaml_in_a_bucket(bucket, storage):
    files = yolo_files(range(3), "train/images", "train/labels") | yolo_files(
        [3], "valid/images", "valid/labels"
    )
    upload(bucket, files | {"data.yaml": "train: ../train/images\nval: /content/valid/images\nnames: [cat]"})
    for address in (bucket, f"{bucket}/data.yaml"):
        assert list(boxes_of(prepared(address, storage).version).values()) == [[("cat", 30, 16, 50, 48)]] * 4


def test_only_new_objects_are_fetched(bucket, storage):
    prepared(upload(bucket, FILES), storage)
    upload(bucket, FILES | voc_files([10]))
    paths = []
    with faulty_store(paths.append):
        assert prepared(bucket, storage).images_read == 1
    assert [path.rpartition("/")[2] for path in paths if path.endswith(".jpg")] == ["10.jpg"]


def test_failed_reads_are_retried_and_never_quarantine(bucket, storage, monkeypatch):
    upload(bucket, FILES)
    with monkeypatch.context() as patch:
        patch.setattr(s3, "RETRY_SECONDS", 0.3)
        with (
            faulty_store(lambda path: 503 if "3.jpg" in path else None),
            pytest.raises(UnavailableError, match=r"3\.jpg"),
        ):
            prepared(bucket, storage)
    assert not (storage / "datasets/versions").exists()
    attempts = Counter()

    def twice(path):
        attempts[path] += 1
        return {1: 503, 2: "cut"}.get(attempts[path])

    with faulty_store(twice):
        version = prepared(bucket, storage).version
    assert (version.findings, len(boxes_of(version))) == ({}, 10)


def test_ranks_share_one_copy_of_the_shards(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("YOLOV5_DIST_CACHE", str(tmp_path))
    version = prepared(upload(f"{bucket}/set", FILES), f"{bucket}/runs").version
    with monkeypatch.context() as patch, pytest.raises(UnavailableError, match="YOLOV5_DIST_CACHE"):
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
        version.split("train")
    paths = []
    with faulty_store(paths.append), ThreadPoolExecutor(4) as pool:
        assert len(version.hashes("train")) == 8 and not list(tmp_path.glob("shards/*.shard"))
        assert len({split.encoded(0) for split in pool.map(version.split, ["train"] * 4)}) == 1
    assert sum(path.endswith(".shard") for path in paths) == len(version.shards)
