import io

import pytest
import torch

from tests.model.web import answering, send
from yolov5_dist.errors import InputError
from yolov5_dist.model.releases import weights_path
from yolov5_dist.progress import Progress
from yolov5_dist.storage import locate


@pytest.fixture
def release(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLOV5_DIST_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    buffer = io.BytesIO()
    torch.save(torch.arange(50_000), buffer)
    return buffer.getvalue()


def test_a_release_is_downloaded_once_with_its_licence_shown(release, monkeypatch):
    requests, lines, progress = [], [], Progress()
    progress.say = lines.append
    with answering(lambda handler: requests.append(handler.path) or send(handler, release)) as address:
        monkeypatch.setenv("YOLOV5_DIST_RELEASES_URL", address)
        assert weights_path("yolov5s6.pt", progress).read_bytes() == release
        assert weights_path("yolov5s6", progress).read_bytes() == release
    assert requests == ["/yolov5s6.pt"] and len(lines) == 1 and "GPL-3.0" in lines[0]


@pytest.mark.parametrize("failure", ["cut", "missing", "login page"])
def test_a_failed_download_leaves_nothing_and_gives_both_ways_on(release, monkeypatch, tmp_path, failure):
    answers = {"cut": (release[:9000], 200, len(release)), "missing": (b"", 404), "login page": (b"<html>",)}
    with answering(lambda handler: send(handler, *answers[failure])) as address:
        monkeypatch.setenv("YOLOV5_DIST_RELEASES_URL", address)
        with pytest.raises(InputError, match=r"local file with --weights.*--cfg yolov5s"):
            weights_path("yolov5s.pt")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_local_file_wins_over_a_release(release, tmp_path):
    (tmp_path / "yolov5s.pt").write_bytes(release)
    assert weights_path("yolov5s.pt") == (tmp_path / "yolov5s.pt").resolve()


def test_a_missing_file_is_not_taken_for_a_release(release):
    with pytest.raises(InputError, match=r"weights/yolov5s.pt do not exist. Did you mean 'yolov5s.pt'"):
        weights_path("weights/yolov5s.pt")


def test_weights_in_s3(release, bucket):
    locate(f"{bucket}/best.pt").write_bytes(release)
    assert weights_path(f"{bucket}/best.pt").read_bytes() == release
