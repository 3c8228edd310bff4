import os
import pickle

import pytest

from tests.servers import free_port
from tests.storage.faults import faulty_store
from yolov5_dist.errors import InputError, UnavailableError
from yolov5_dist.storage import locate, s3


@pytest.fixture(params=["local", "s3"])
def root(request, tmp_path):
    return locate(
        tmp_path if request.param == "local" else request.getfixturevalue("bucket") + "/some/prefix/"
    )


def test_both_kinds_behave_alike(root):
    names = ["a.txt", "a/b +%é.txt", "a/b/c/d.txt", "skip/x", "a/b/skip/y"]
    for name in names:
        (root / name).write_bytes(name.encode())
    assert sorted(entry.path for entry in root.walk()) == sorted(names)
    assert sorted(entry.path for entry in root.walk(lambda folder: folder.endswith("skip"))) == sorted(
        names[:3]
    )
    file = pickle.loads(pickle.dumps(root / names[1]))
    assert locate(str(file)) == file and file.parent == root / "a"
    assert file.local_copy().read_bytes() == file.read_bytes() == names[1].encode()
    assert (file.read_range(2, 3), file.read_range(99, 3)) == (b"b +", b"")
    file.write_bytes(b"new")
    assert file.local_copy().read_bytes() == b"new"
    file.delete()
    file.delete()
    assert not file.is_file() and not root.is_file() and not list((root / "none").walk())
    with pytest.raises(FileNotFoundError):
        file.read_bytes()


def test_links_are_followed_but_not_round_in_circles(tmp_path):
    (locate(tmp_path) / "elsewhere/a.jpg").write_bytes(b"a")
    source = tmp_path / "source"
    source.mkdir()
    for name, target in {"images": "../elsewhere", "up": "..", "self": "self", "gone": "nothing"}.items():
        (source / name).symlink_to(target)
    (tmp_path / "elsewhere/back").symlink_to(source)
    os.mkfifo(source / "pipe.jpg")
    assert {entry.path: entry.size for entry in locate(source).walk()} == {
        "images/a.jpg": 1,
        "self": 0,
        "gone": 0,
    }


def test_listings_are_paged(bucket):
    root = locate(bucket)
    for number in range(7):
        (root / f"a/b/c/{number}").write_bytes(b"")
        (root / f"{number}/x").write_bytes(b"")
    root.client.put_object(Bucket=root.bucket, Key="folder/")

    def small_pages(params, **_):
        params["MaxKeys"] = 3

    root.client.meta.events.register("provide-client-params.s3.ListObjectsV2", small_pages)
    try:
        assert len(paths := [entry.path for entry in root.walk()]) == len(set(paths)) == 14
    finally:
        root.client.meta.events.unregister("provide-client-params.s3.ListObjectsV2", small_pages)


def test_throttled_and_broken_reads_are_retried(bucket):
    file = locate(bucket) / "a"
    file.write_bytes(b"content")
    faults = iter([503, "cut", None] * 2)
    with faulty_store(lambda _: next(faults, None)):
        assert file.read_bytes() == b"content"
        assert file.local_copy().read_bytes() == b"content"


def test_wrong_buckets_and_credentials_are_bad_input(bucket, monkeypatch, tmp_path):
    with pytest.raises(InputError, match="bucket 'nowhere' does not exist"):
        list(locate("s3://nowhere/a").walk())
    with pytest.raises(InputError, match="not a valid address"):
        list(locate("s3://").walk())
    with faulty_store(lambda _: 403), pytest.raises(InputError, match="AWS_ACCESS_KEY_ID") as refusal:
        (locate(bucket) / "a").read_bytes()
    assert os.environ["AWS_ACCESS_KEY_ID"] not in str(refusal.value)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    with pytest.raises(InputError, match="No usable credentials"):
        (locate(bucket) / "a").read_bytes()


def test_a_store_that_stays_away_is_unavailable(bucket, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setattr(s3, "RETRY_SECONDS", 0.3)
    with pytest.raises(UnavailableError, match="Cannot reach"):
        (locate(bucket) / "a").is_file()
