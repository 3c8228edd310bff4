"""What one whole run leaves behind."""

import csv
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import yolov5_dist
from tests.commands import run_json
from yolov5_dist.model.weights import read_weights
from yolov5_dist.storage import locate
from yolov5_dist.tracking.server import connect, tracking_uri


def test_it_ends_with_a_champion_that_has_learned(demo):
    assert (demo.result["status"], demo.result["model_name"], demo.result["model_version"]) == (
        "promoted",
        "demo",
        "1",
    )
    assert demo.result["metrics"]["map50"] > 0.8
    assert demo.result["verdict"]["map50"] > 0.8


def test_people_see_findings_a_table_and_the_next_command_without_noise(demo):
    for expected in (
        "empty-box",
        "triangle",
        "mAP50-95",
        "Weights: ",
        "detect --weights models:/demo@champion",
    ):
        assert expected in demo.screen
    assert not re.search("Warning|WARNING|INFO|pid=|Traceback", demo.screen)


def test_it_leaves_the_source_the_home_folder_and_the_process_table_alone(demo):
    assert not demo.source_changed
    assert not (demo.home / ".ray").exists() and not (demo.home / "ray_results").exists()
    assert [path.name for path in demo.storage.parent.iterdir()] == ["runs"]
    homes = [(each.info["environ"] or {}).get("HOME") for each in psutil.process_iter(["environ"])]
    assert str(demo.home) not in homes


def test_the_stripped_file_is_small_and_scores_as_reported(demo):
    best = Path(demo.result["best"])
    assert best.stat().st_size < 4_000_000
    scored = run_json("val", "--weights", best, "--data", demo.data, "--storage", demo.storage)
    assert scored["metrics"]["map50_95"] == pytest.approx(demo.result["metrics"]["map50_95"], abs=1e-6)
    assert read_weights(demo.result["last"]).lineage["dataset_version"] == demo.result["dataset_version"]


def test_the_folder_tensorboard_and_mlflow_hold_the_same_epochs(demo):
    folder, client = Path(demo.result["run_dir"]), connect(locate(demo.storage)).client
    run = client.get_run(demo.result["mlflow_run_id"])
    with (folder / "results.csv").open(encoding="utf-8") as file:
        written = [float(row["metrics/mAP_0.5:0.95"]) for row in csv.DictReader(file)]
    events = EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("metrics/mAP_0.5:0.95")
    logged = sorted(
        client.get_metric_history(run.info.run_id, "metrics/mAP_0.5-0.95"), key=lambda point: point.step
    )
    assert len(written) == int(run.data.params["epochs"])
    assert [event.value for event in events] == pytest.approx(written, abs=1e-5)
    assert [point.value for point in logged] == pytest.approx(written, abs=1e-5)

    assert run.info.status == "FINISHED"
    assert run.inputs.dataset_inputs[0].dataset.digest == demo.result["dataset_version"]
    assert {
        "speed/images_per_second",
        "speed/data_wait_share",
        "class/0_circle_map50",
    } <= run.data.metrics.keys()
    files = {
        file.path for under in (None, "weights") for file in client.list_artifacts(run.info.run_id, under)
    }
    assert {
        "results.csv",
        "results.png",
        "PR_curve.png",
        "train_batch0.jpg",
        "tensorboard",
        "gate.html",
    } <= files
    assert {"weights/best.safetensors", "weights/last.safetensors"} <= files


def test_the_champion_predicts_in_a_new_process(demo):
    image = sorted((demo.data / "JPEGImages").iterdir())[20]
    program = (
        "import sys, mlflow, pandas; mlflow.set_tracking_uri(sys.argv[1]);"
        "model = mlflow.pyfunc.load_model('models:/demo@champion');"
        "print(model.predict(pandas.DataFrame({'image': [open(sys.argv[2], 'rb').read()]}))['names'][0])"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program, tracking_uri(locate(demo.storage)), image], text=True
    )
    (found,) = yolov5_dist.Detector.load("models:/demo@champion", storage=demo.storage)([image])
    assert found.names and printed.strip() == str(found.names)


def test_repeating_it_does_nothing(demo):
    again = run_json("demo", "--storage", demo.storage)
    assert (again["status"], again["model_version"], again["images_read"]) == ("unchanged", "1", 0)
    assert again["metrics"]["map50"] == demo.result["metrics"]["map50"]
