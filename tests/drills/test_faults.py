import os
import subprocess
import time

import pytest

from tests.commands import (
    column,
    last_json,
    ray_actors,
    run_command,
    run_json,
    started,
    train_workers,
    wait_for_output,
)
from tests.servers import breakable_link
from yolov5_dist.storage import locate
from yolov5_dist.tracking.server import connect

pytestmark = pytest.mark.drill

FAULTY_BLOCK = """
import os, time
from torch import nn
from yolov5_dist import register_block

@register_block(widths="none")
class Faulty(nn.Module):
    calls = 0

    def forward(self, features):
        self.calls += self.training
        if self.calls == 25:
            {fault}
        return features
"""


def training(shapes, model, epochs):
    return [
        "train",
        "--data",
        shapes,
        "--cfg",
        model,
        "--imgsz",
        64,
        "--epochs",
        epochs,
        "--noplots",
        "--json",
    ]


def with_fault(folder, tiny_model, fault):
    (folder / "blocks.py").write_text(FAULTY_BLOCK.format(fault=fault), encoding="utf-8")
    text = tiny_model.read_text(encoding="utf-8").replace("C3, [32]", "Faulty, []")
    (folder / "faulty.yaml").write_text(text, encoding="utf-8")
    return folder / "faulty.yaml"


def logged_epochs(result, storage):
    points = connect(locate(storage)).client.get_metric_history(result["mlflow_run_id"], "train/box_loss")
    return sorted(point.step for point in points)


def test_a_bug_fails_at_once_with_its_traceback(tmp_path, shapes, tiny_model):
    model = with_fault(tmp_path, tiny_model, "1 / 0")
    finished = run_command(*training(shapes, model, 9), "--blocks", "blocks.py", "--ranks", 2, cwd=tmp_path)
    assert finished.returncode == 1
    assert "ZeroDivisionError" in finished.stderr and "1 / 0" in finished.stderr
    assert "Going on" not in finished.stderr


def test_a_rank_that_hangs_is_timed_out_and_restarted(tmp_path, shapes, tiny_model):
    model = with_fault(tmp_path, tiny_model, "time.sleep(3600)")
    finished = run_command(
        *training(shapes, model, 4), "--blocks", "blocks.py", "--stall-minutes", 0.2, cwd=tmp_path
    )
    assert finished.returncode == 0 and finished.stderr.count("lost or stalled") == 1, finished.stderr


def test_a_frozen_rank_is_timed_out_and_restarted(tmp_path, shapes, tiny_model):
    with started(
        *training(shapes, tiny_model, 25), "--ranks", 2, "--stall-minutes", 0.2, cwd=tmp_path
    ) as job:
        wait_for_output(job, "Epoch")
        train_workers(job)[0].suspend()
        wait_for_output(job, "lost or stalled")
        assert job.wait(300) == 0, job.output()


def test_a_dead_controller_ends_the_run_with_the_way_to_resume(tmp_path, shapes, tiny_model):
    with started(*training(shapes, tiny_model, 25), cwd=tmp_path) as job:
        wait_for_output(job, "Epoch")
        ray_actors(job, "TrainController")[0].kill()
        assert job.wait(120) == 1 and "controller has died" in job.output(), job.output()
    assert column(run_json("train", "--resume", cwd=tmp_path), "epoch") == list(range(25))


def test_a_minute_without_s3_and_the_tracking_server_loses_nothing(tracking, bucket, shapes, tiny_model):
    s3_port = int(os.environ["AWS_ENDPOINT_URL"].rpartition(":")[2])
    with breakable_link(s3_port) as (s3, s3_cut), breakable_link(tracking) as (server, server_cut):
        links = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3}",
            "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{server}",
        }
        with started(*training(shapes, tiny_model, 60), "--storage", bucket, environment=links) as job:
            wait_for_output(job, "Epoch")
            server_cut.set()
            wait_for_output(job, "Epoch", job.output().count("Epoch") + 5)
            s3_cut.set()
            time.sleep(60)
            assert job.poll() is None, job.output()
            s3_cut.clear(), server_cut.clear()
            assert job.wait(300) == 0, job.output()
            assert "the logs will follow" in job.output() and "Trying again" in job.output()
            result = last_json(job.output())
    assert logged_epochs(result, bucket) == column(result, "epoch") == list(range(60))


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=40m", "none", tmp_path], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_loses_nothing(small_disk, shapes, tiny_model):
    with started(*training(shapes, tiny_model, 60), "--storage", small_disk) as job:
        wait_for_output(job, "Epoch")
        with (small_disk / "filler").open("wb", buffering=0) as filler:
            while "the disk is full. Free some space. Trying again" not in job.output():
                assert job.poll() is None, job.output()
                subprocess.run(["cat", "/dev/zero"], stdout=filler, stderr=subprocess.DEVNULL)
                time.sleep(0.1)
        (small_disk / "filler").unlink()
        assert job.wait(300) == 0, job.output()
        result = last_json(job.output())
    assert logged_epochs(result, small_disk) == column(result, "epoch") == list(range(60))


def test_memory_is_flat_over_100_epochs(tmp_path, shapes, tiny_model):
    with started(*training(shapes, tiny_model, 200), "--patience", 0, cwd=tmp_path) as job:
        sizes = []
        for epoch in (20, 120):
            wait_for_output(job, "Epoch", epoch)
            sizes.append([process.memory_info().rss for process in (job, *train_workers(job))])
    assert len(sizes[0]) == 2 and sizes[1] == pytest.approx(sizes[0], rel=0.03)
