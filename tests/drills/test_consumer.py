"""A consumer with only the model's stated requirements, against a real tracking server."""

import base64
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import requests

import yolov5_dist
from tests.commands import run_json
from tests.environments import environment_with
from tests.servers import free_port, mlflow_server, serving, wait_until
from yolov5_dist.storage import locate
from yolov5_dist.tracking.registry import open_reference

pytestmark = pytest.mark.drill

PAGE = (Path(__file__).parents[2] / "docs/consumers.md").read_text(encoding="utf-8")
OWN_BLOCK = """
from torch import nn
from yolov5_dist import register_block

@register_block
class Wide(nn.Sequential):
    def __init__(self, inputs, outputs):
        super().__init__(nn.Conv2d(inputs, outputs, 5, padding=2), nn.BatchNorm2d(outputs), nn.SiLU())
"""


def examples(language):
    return re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(scope="module")
def consumer(tmp_path_factory, shapes, tiny_model):
    """The model has a block of the user's own, whose file is gone by the time that the consumer comes."""
    trainer, folder, port = (
        tmp_path_factory.mktemp("trainer"),
        tmp_path_factory.mktemp("consumer"),
        free_port(),
    )
    (trainer / "blocks.py").write_text(OWN_BLOCK, encoding="utf-8")
    (trainer / "model.yaml").write_text(
        tiny_model.read_text(encoding="utf-8").replace("C3", "Wide"), encoding="utf-8"
    )
    photo = shutil.copy(shapes / "JPEGImages/shapes_0020.jpg", folder / "photo.jpg")
    with mlflow_server(tmp_path_factory.mktemp("server"), port), pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        flags = ["--cfg", "model.yaml", "--blocks", "blocks.py", "--imgsz", 64, "--epochs", 40, "--onnx"]
        run_json("run", "--data", shapes, "--model-name", "demo", *flags, cwd=trainer)
        flags = [
            "--weights",
            "models:/demo@champion",
            "--blocks",
            "blocks.py",
            "--source",
            photo,
            "--save-txt",
            "--save-conf",
        ]
        detected = np.loadtxt(
            Path(run_json("detect", *flags, cwd=trainer)["output_dir"]) / "labels/photo.txt", ndmin=2
        )
        shutil.rmtree(trainer)

        registry, version = open_reference("models:/demo@champion", locate(folder))
        model = registry.download(version)
        python = environment_with(
            (model / "requirements.txt").read_text(encoding="utf-8").split(), folder / "env"
        )
        for tool in ("mlflow", "uvicorn"):
            python.with_name(tool).write_text(
                f'#!/bin/sh\nexec "{python}" -m {tool} "$@"\n', encoding="utf-8"
            )
            python.with_name(tool).chmod(0o755)
        patch.setenv("PATH", f"{python.parent}{os.pathsep}{os.defpath}")
        patch.chdir(folder)
        yield SimpleNamespace(python=python, model=model, detected=detected[::-1])


@pytest.fixture(scope="module")
def port(consumer):
    port = free_port()
    with serving(["sh", "-c", examples("sh")[0].replace("5001", str(port))], port):
        wait_until(lambda: requests.get(f"http://127.0.0.1:{port}/ping", timeout=60).ok)
        yield port


def assert_as_detect(row, consumer):
    boxes = np.array(row["boxes"]) / 128
    assert row["error"] is None and len(boxes) == len(consumer.detected) > 0
    found = np.column_stack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2], row["scores"]])
    # `detect` rounds its boxes to whole pixels.
    assert found[:, :4] == pytest.approx(consumer.detected[:, 1:5], abs=1 / 128)
    assert found[:, 4] == pytest.approx(consumer.detected[:, 5], abs=1e-5)


def test_the_python_example_gives_the_boxes_of_detect(consumer):
    for absent in ("yolov5_dist", "ray", "torchvision"):
        assert subprocess.run([consumer.python, "-c", f"import {absent}"], capture_output=True).returncode
    finished = subprocess.run([consumer.python, "-c", examples("python")[0]], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert_as_detect(json.loads(finished.stdout)[0], consumer)


def test_the_curl_example_does_too(consumer, port):
    answer = subprocess.check_output(["sh", "-c", examples("sh")[1].replace("5001", str(port))])
    assert_as_detect(json.loads(answer)["predictions"][0], consumer)


@pytest.mark.parametrize("layout", ["dataframe_records", "dataframe_split", "inputs", "instances"])
def test_every_request_layout_isolates_a_bad_image(consumer, port, layout):
    good, bad = (
        base64.b64encode(data).decode() for data in (Path("photo.jpg").read_bytes(), b"\x00no image")
    )
    images = [good, bad, good]
    body = {
        "dataframe_records": [{"image": image} for image in images],
        "dataframe_split": {"columns": ["image"], "data": [[image] for image in images]},
        "inputs": {"image": images},
        "instances": [{"image": image} for image in images],
    }[layout]
    answer = requests.post(f"http://127.0.0.1:{port}/invocations", json={layout: body}, timeout=60)
    assert answer.ok, answer.text
    first, second, third = answer.json()["predictions"]
    assert_as_detect(first, consumer)
    assert first == third and second["boxes"] == [] and "cannot be read" in second["error"]


def test_a_wrong_parameter_is_named(port):
    body = {"inputs": {"image": ["AAAA"]}, "params": {"conf": 7}}
    answer = requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=60)
    assert answer.status_code == 400 and "from 0 to 1" in answer.text


def test_the_attached_onnx_file_runs(consumer):
    (found,) = yolov5_dist.Detector.load(consumer.model / "artifacts/best.onnx")(["photo.jpg"])
    assert found.scores[0] == pytest.approx(consumer.detected[0, 5], abs=0.03)
