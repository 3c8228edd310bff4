"""`prepare` as a process: on Ray, under caps, and killed."""

import os
import resource
import signal
import struct
import subprocess
import sys
import time

import pytest

from tests.commands import run_command, run_json
from tests.datasets.sources import BOX, boxes_of, photo, prepared, rows_of, voc, voc_files, write
from yolov5_dist import images
from yolov5_dist.datasets.store import versions_by_source
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.storage import locate

IN_PROCESS = """
import sys
from tests.datasets.sources import prepared
print(prepared(sys.argv[1], sys.argv[2], distributed=sys.argv[3] == "ray").version.findings)
"""
IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}


def imported(finished):
    return {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}


def test_ray_gives_the_same_version_quietly_and_a_rerun_needs_none(source, storage, tmp_path):
    write(source, voc_files(range(70)))
    flags = ["prepare", "--data", source, "--storage", storage, "--imgsz", 320]
    first = run_command(*flags, "--export-yolo", tmp_path / "yolo")
    assert (first.returncode, first.stderr) == (0, "")
    assert "70 images read" in first.stdout
    assert len(list(tmp_path.glob("yolo/labels/*/*.txt"))) == 70
    result = run_json(*flags)
    assert result["version"] == prepared(source, tmp_path / "threads").version.id
    assert (result["images_read"], result["quarantined"], result["best_possible_recall"]) == (0, 0, 1)
    assert "With images at 320 pixels" in locate(result["report"]).read_bytes().decode()
    modules = imported(run_command(*flags, environment=IMPORTS))
    assert "numpy" in modules and not modules & {"ray", "torch"}


def test_a_folder_without_images_exits_2_before_ray(source, storage):
    write(source, {"a.xml": voc(BOX)})
    finished = run_command("prepare", "--data", source, "--storage", storage, environment=IMPORTS)
    assert finished.returncode == 2
    assert f"error: There are no images in {source}" in finished.stderr
    assert "ray" not in imported(finished) and not storage.exists()


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def test_limits_are_refused_under_caps_on_memory_and_time(source, storage):
    jpeg = photo(0)
    frame = jpeg.index(b"\xff\xc0") + 5
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    write(source, voc_files(range(120)))
    write(
        source,
        {
            "JPEGImages/0.jpg": jpeg[:frame] + struct.pack(">HH", 60_000, 60_000) + jpeg[frame + 4 :],
            "JPEGImages/1.jpg": b"P6 15000 14000 255\n",
            "Annotations/3.xml": f'<!DOCTYPE annotation [<!ENTITY e0 "ha">{laughs}]>'
            + voc(("&e12;", 1, 1, 9, 9)),
        },
    )
    for name, size in (
        ("JPEGImages/1.jpg", 630_000_019),
        ("JPEGImages/2.jpg", 3 * 2**30),
        ("Annotations/4.xml", 2**31),
    ):
        os.truncate(source / name, size)
    command = [sys.executable, "-c", IN_PROCESS, source, storage, "threads"]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
    output = subprocess.check_output(command, preexec_fn=capped, env=environment, encoding="utf-8")
    assert output.strip() == "{'oversized-image': 3, 'unreadable-annotation': 1, 'oversized-annotation': 1}"


def check_whole(storage):
    """Every version that can be opened holds all of its images and its report."""
    versions = [
        DatasetVersion.open(locate(index.parent)) for index in storage.glob("datasets/versions/*/index.json")
    ]
    versions += [version for history in versions_by_source(locate(storage)).values() for version in history]
    for version in versions:
        rows = rows_of(version).values()
        assert len(rows) == sum(split["images"] for split in version.splits.values())
        assert all(images.decode(split.encoded(index)).size for split, index, _ in rows)
        assert version.report.is_file()
    return {version.id for version in versions}


KILLED_AT_WRITE = """
import itertools, os, pathlib, sys
renames, rename = itertools.count(), pathlib.Path.replace
pathlib.Path.replace = lambda *paths: os._exit(9) if next(renames) == int(sys.argv[4]) else rename(*paths)
"""


@pytest.mark.drill
def test_dying_at_any_write_leaves_only_whole_versions(tmp_path):
    for step in range(100):
        source, storage = write(tmp_path / f"source{step}", voc_files(range(10))), tmp_path / f"storage{step}"
        first = prepared(source, storage).version
        write(source, voc_files(range(10, 50)))
        command = [sys.executable, "-c", KILLED_AT_WRITE + IN_PROCESS, source, storage, "threads", str(step)]
        status = subprocess.run(command, check=False, capture_output=True).returncode
        left = check_whole(storage)
        second = prepared(source, storage).version
        assert {first.id} <= left <= check_whole(storage) == {first.id, second.id}
        assert len(boxes_of(second)) == 50
        if status != 9:
            break
    assert status == 0 and step > 10


ON_A_CLUSTER = """
import os, sys
os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "disabled"}
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
import ray
from ray._private.node import Node
from ray.cluster_utils import Cluster
from tests.datasets.sources import prepared
Node.start_api_server = lambda *_, **__: None  # It would ask cloud metadata addresses.
cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "object_store_memory": 2**27})
try:
    for cpus in (1, 2):
        cluster.add_node(num_cpus=cpus, object_store_memory=2**27)
    ray.init(address=cluster.address)
    print(prepared(sys.argv[1], sys.argv[2], distributed=True).version.id)
finally:
    ray.shutdown()
    cluster.shutdown()
"""


@pytest.mark.drill
def test_three_workers_on_two_nodes_give_the_same_version(source, storage, tmp_path):
    write(source, voc_files(range(300)))
    output = subprocess.check_output([sys.executable, "-c", ON_A_CLUSTER, source, storage], timeout=300)
    assert prepared(source, tmp_path / "threads").version.id in output.decode()


@pytest.mark.drill
def test_a_prepare_killed_on_ray_is_taken_up_by_the_next(source, storage):
    first = prepared(write(source, voc_files(range(10))), storage).version
    write(source, voc_files(range(10, 4000)))
    command = [sys.executable, "-c", IN_PROCESS, source, storage, "ray"]
    with subprocess.Popen(command, start_new_session=True) as process:
        while process.poll() is None and len(list(storage.glob("datasets/sources/*/parts/*.parquet"))) < 3:
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    assert check_whole(storage) == {first.id}
    result = run_json("prepare", "--data", source, "--storage", storage)
    assert result["images_read"] < 3990
    assert check_whole(storage) == {first.id, result["version"]}
