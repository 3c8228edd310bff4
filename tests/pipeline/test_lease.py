import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from yolov5_dist.errors import UnavailableError
from yolov5_dist.pipeline import lease as leases
from yolov5_dist.pipeline.lease import S3Lease, try_lease
from yolov5_dist.storage import locate


@pytest.fixture(params=["disk", "s3"])
def place(request, tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "RENEW_SECONDS", 0.1)
    return locate(request.getfixturevalue("bucket") if request.param == "s3" else tmp_path) / "model/.lease"


def test_one_holder_at_a_time(place):
    for _ in range(2):
        with try_lease(place) as first, try_lease(place) as second:
            assert first and not second
            first.confirm()


def test_one_of_several_racing_contenders_wins(place):
    def contend(_):
        with try_lease(place) as lease:
            time.sleep(2 if lease else 0)
            return bool(lease)

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(contend, range(4))) == 1


def test_a_silent_holder_loses_its_lease_and_learns_so(bucket, monkeypatch):
    monkeypatch.setattr(leases, "LAPSE_SECONDS", 1)
    silent = S3Lease(locate(bucket) / ".lease")
    assert silent.acquire()
    with try_lease(silent.location) as successor:
        with pytest.raises(UnavailableError, match="taken over"):
            silent.confirm()
        successor.confirm()
