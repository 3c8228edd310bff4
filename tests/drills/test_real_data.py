import pytest

import yolov5_dist
from tests.commands import last_json, run_command

pytestmark = pytest.mark.drill


def test_fine_tuning_on_blood_cells_with_two_ranks(shared, tmp_path):
    flags = [
        "--weights",
        shared / "weights/yolov5n.pt",
        "--imgsz",
        320,
        "--epochs",
        30,
        "--ranks",
        2,
        "--json",
    ]
    finished = run_command("run", "--data", shared / "data/bccd", *flags, cwd=tmp_path)
    assert finished.returncode == 0, finished.stderr
    assert all(text in finished.stderr for text in ("205 images", "87 images", "72 images", "empty-box (2)"))
    assert last_json(finished.stdout)["metrics"]["map50_95"] >= 0.58

    detector = yolov5_dist.Detector.load("models:/bccd@champion", storage=tmp_path / "runs")
    (found,) = detector([shared / "data/bccd/JPEGImages/BloodImage_00000.jpg"])
    assert {"RBC", "WBC"} <= set(found.names)
