import dataclasses
import errno
import sys

import cv2
import numpy as np
import pytest

from tests.training.rig import ALONE, drawn_data, drawn_split, plan_in
from yolov5_dist.progress import SILENT
from yolov5_dist.storage.cache import cache_folder
from yolov5_dist.training.image_cache import ImageCache, Room
from yolov5_dist.training.parts import assemble
from yolov5_dist.training.recent_images import MOSAIC_BATCHES, RecentImages, ring_shape


@pytest.fixture
def large_photos(tmp_path):
    """Files that are larger than their pixels at size 32."""
    split = drawn_split(tmp_path, 6)
    random = np.random.default_rng(0)
    files = [
        cv2.imencode(".png", random.integers(0, 256, (height, width, 3), np.uint8))[1]
        for width, height in split.sizes
    ]
    split.shards[0].write_bytes(b"".join(files))
    lengths = np.array([len(file) for file in files])
    return dataclasses.replace(
        split, places=np.column_stack([0 * lengths, lengths.cumsum() - lengths, lengths])
    )


@pytest.mark.parametrize(
    ("mode", "budget", "kept", "on_disk"),
    [("ram", 0, 0, False), ("ram", 30_000, 1, False), ("none", 2**30, 0, False), ("disk", 0, 12, True)],
)
def test_where_images_are_kept_changes_no_pixel(tmp_path, mode, budget, kept, on_disk):
    split = drawn_split(tmp_path, 12)
    whole = ImageCache(split, 96, ALONE, Room("ram", 2**30), reduced=True)
    other = ImageCache(split, 96, ALONE, Room(mode, budget), reduced=True)
    assert (whole.kept, other.kept, other.on_disk) == (12, kept, on_disk)
    assert all(np.array_equal(other.pixels(index), whole.pixels(index)) for index in [*range(12)] * 2)


@pytest.mark.parametrize(("budget", "on_disk"), [(2**30, False), (4000, True)])
def test_large_photos_that_overflow_memory_go_to_disk_and_leave_no_file(large_photos, budget, on_disk):
    images = ImageCache(large_photos, 32, ALONE, Room("ram", budget), reduced=True)
    assert (images.kept, images.on_disk) == (6, on_disk)
    assert sys.platform == "win32" or not list(cache_folder().glob("tmp*"))


def test_without_a_usable_cache_folder_they_are_decoded_again(large_photos, monkeypatch):
    monkeypatch.setenv("YOLOV5_DIST_CACHE", str(large_photos.shards[0] / "below a file"))
    images = ImageCache(large_photos, 32, ALONE, Room("ram", 4000), reduced=True)
    assert (images.kept, images.on_disk, max(images.pixels(5).shape)) == (1, False, 32)


def test_a_disk_quota_sends_them_back_to_memory(large_photos, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr("yolov5_dist.training.node_memory.reserved", refuse)
    images = ImageCache(large_photos, 32, ALONE, Room("disk", 2**30), reduced=True)
    assert (images.kept, images.on_disk) == (6, False)


def test_recent_images_count_towards_the_budget(tmp_path):
    ranks = dataclasses.replace(ALONE, cache_bytes=1_000_000)
    parts = assemble(plan_in(tmp_path), drawn_data(tmp_path, train=200), ranks, SILENT)
    recent = parts.batches.recent
    assert 0 < recent.images.kept < 200
    assert recent.images.bytes + recent.bytes.size + parts.validator.images.bytes <= ranks.cache_bytes


@pytest.mark.parametrize("in_flight", [0, 6])
def test_a_partner_outlasts_the_batches_in_flight(tmp_path, in_flight):
    images = ImageCache(drawn_split(tmp_path, 40), 32, ALONE, Room("none", 0), reduced=True)
    recent = RecentImages(images, ring_shape(1, in_flight, ALONE))
    oldest = recent.picture(0, -MOSAIC_BATCHES, 0).pixels
    for index, batch in enumerate(range(1 - MOSAIC_BATCHES, in_flight + 1), start=1):
        recent.picture(index, batch, 0)
    assert np.array_equal(oldest, images.decoded(0))


def loader(folder, cache):
    plan = plan_in(folder, epochs=9, cache=cache, mixup=0.5)
    return assemble(plan, drawn_data(folder, train=30), ALONE, SILENT).batches


def test_without_a_cache_a_mosaic_decodes_one_image(tmp_path, monkeypatch):
    batches = loader(tmp_path, "none")
    list(batches.from_threads(range(20)))
    decoded, decode = [], batches.recent.images.decoded
    monkeypatch.setattr(
        batches.recent.images, "decoded", lambda index: decoded.append(index) or decode(index)
    )
    list(batches.from_threads(range(20, 70)))
    assert 0 < len(decoded) <= 50 * 4


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_loaders_that_share_recent_images_draw_what_a_full_cache_gives(tmp_path):
    cached, uncached = loader(tmp_path, "ram"), loader(tmp_path, "none")
    uncached = dataclasses.replace(
        uncached, recent=RecentImages(uncached.recent.images, ring_shape(4, 6, ALONE))
    )
    for number, batch in enumerate(uncached.from_processes(range(3, 72), 3), start=3):
        assert batch.images.equal(cached[number].images)
