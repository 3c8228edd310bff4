"""A week of nightly retraining from S3, sent to a cluster with `submit`."""

import os

import cv2
import numpy as np
import psutil
import pytest

import yolov5_dist
from tests.commands import last_json, run_command, run_json, started, wait_for_output
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.model.network import Network
from yolov5_dist.model.spec import load_spec
from yolov5_dist.model.weights import Weights, serialise_weights
from yolov5_dist.storage import locate

pytestmark = pytest.mark.drill

WORKFLOW = """
data: ${BUCKET}/data
storage: ${BUCKET}/runs
model_name: nightly
weights: models:/nightly@champion
initial_weights: first.safetensors
hyp: hyp.yaml
imgsz: 64
epochs: 25
ranks: 1:2
"""
RECIPE = """{optimizer: Muon, lr0: 0.01, nominal_batch: 16, warmup_steps: 0, warmup_bias_lr: 0,
obj: 30, cls: 5, mosaic: 0, scale: 0.1}"""
COLOURS = {"red": (0, 0, 255), "green": (0, 255, 0), "blue": (255, 0, 0)}
ANNOTATION = """<annotation><object><name>{}</name><bndbox>
<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>
</bndbox></object></annotation>"""


def add_images(data, numbers, names):
    for number in numbers:
        random, name = np.random.default_rng(number), names[number % len(names)]
        pixels = cv2.resize(random.integers(0, 120, (8, 8, 3), np.uint8), (64, 64))
        left, top, side = *random.integers(2, 30, 2), random.integers(18, 32)
        pixels[top : top + side, left : left + side] = COLOURS[name]
        (data / f"{number}.png").write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
        (data / f"{number}.xml").write_bytes(
            ANNOTATION.format(name, left, top, left + side, top + side).encode()
        )


class Week:
    def __init__(self, cluster, bucket, tiny_model):
        self.cluster, self.bucket, self.data, self.outputs = cluster, bucket, locate(f"{bucket}/data"), []
        spec = load_spec(tiny_model)
        untrained = serialise_weights(Weights(spec, Network(spec).state_dict(), ["a", "b"], 64))
        for name, content in {
            "flow.yaml": WORKFLOW.encode(),
            "hyp.yaml": RECIPE.encode(),
            "first.safetensors": untrained,
        }.items():
            (cluster.private / name).write_bytes(content)
        self.command = ["submit", cluster.private / "flow.yaml", "--address", cluster.jobs, "--json"]

    def night(self, *flags, status=0):
        finished = run_command(*self.command, *flags)
        self.outputs.append(finished.stderr + finished.stdout)
        assert finished.returncode == status, finished.stderr
        return last_json(finished.stdout) if status == 0 else finished.stderr

    def champion(self):
        return yolov5_dist.Detector.load("models:/nightly@champion", storage=self.bucket)

    def champion_classes(self):
        """Also checks that it has learned."""
        detector = self.champion()
        (found,) = detector([(self.data / "0.png").read_bytes()])
        assert found.names[0] == "red"
        return detector.names

    def kill_the_driver(self):
        for process in self.cluster.host.children(recursive=True):
            if process.status() != psutil.STATUS_ZOMBIE and process.cmdline()[2:5] == [
                "-m",
                "yolov5_dist",
                "run",
            ]:
                process.kill()


def test_a_week_of_nights(cluster, bucket, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("BUCKET", bucket)
    week = Week(cluster, bucket, tiny_model)

    add_images(week.data, range(120), ["red", "green"])
    # A short first night leaves so much to gain that chance cannot decide the third night's verdict.
    first = week.night("--epochs", 10)
    assert (first["status"], first["images_read"]) == ("promoted", 120)
    assert week.champion().names == ["green", "red"]

    quiet = week.night("--epochs", 10)
    assert (quiet["status"], quiet["images_read"], "Epoch" in week.outputs[-1]) == ("unchanged", 0, False)
    assert week.champion().names == ["green", "red"]

    add_images(week.data, range(120, 180), ["blue"])
    grown = week.night()
    assert grown["verdict"]["reasons"] == [] and grown["verdict"]["gain"] > 0.1
    assert (grown["images_read"], grown["verdict"]["champion"], grown["status"]) == (60, "1", "promoted")
    assert b'"models:/nightly/1"' in (locate(grown["run_dir"]) / "plan.json").read_bytes()
    assert week.champion_classes() == ["green", "red", "blue"]

    assert week.night()["status"] == "unchanged"
    assert week.champion_classes() == ["green", "red", "blue"]

    add_images(week.data, range(180, 220), ["red", "blue"])
    labels = {number: (week.data / f"{number}.xml").read_bytes() for number in range(150, 220)}
    for number in labels:
        (week.data / f"{number}.xml").delete()
    assert "--allow-shrink" in week.night(status=2)
    assert week.champion_classes() == ["green", "red", "blue"]

    for number, content in labels.items():
        (week.data / f"{number}.xml").write_bytes(content)
    with started(*week.command, "--epochs", 60) as job:
        wait_for_output(job, "Epoch", 2)
        week.kill_the_driver()
        assert job.wait(120) == 1
    resumed = week.night("--epochs", 60)
    assert resumed["model_version"] == "3" and "Resuming after" in week.outputs[-1]
    week.champion_classes()

    add_images(week.data, range(220, 230), ["green"])
    rivals = [week.night("--detach")["job_id"] for _ in range(2)]
    results = [week.night("--attach", rival) for rival in rivals]
    assert sorted(result["model_version"] or result["status"] for result in results) == ["4", "busy"]
    week.champion_classes()

    check_stop_and_refusals(week)
    check_prune(week, [first, grown, resumed, *results])
    check_no_credentials(week, tmp_path)


def check_stop_and_refusals(week):
    job = week.night("--detach", "--epochs", 5000)["job_id"]
    assert week.night("--stop", job)["stopped"]
    assert "was stopped" in week.night("--attach", job, status=1)

    assert "at most 0" in week.night("--device", "cuda", "--model-name", "other", status=2)
    assert "'absent' does not exist" in week.night(
        "--data", "s3://absent/data", "--model-name", "other", status=2
    )
    wrong = run_command(*week.command, environment={"RAY_AUTH_TOKEN": "wrong"})
    assert wrong.returncode == 2 and "refused the token" in wrong.stderr


def check_prune(week, results):
    storage = locate(f"{week.bucket}/runs")
    before = sum(entry.size for entry in storage.walk())
    listed = run_json("prune", "--storage", storage, "--keep", 1)
    assert before == sum(entry.size for entry in storage.walk())
    pruned = run_json("prune", "--storage", storage, "--keep", 1, "--yes")
    assert before - sum(entry.size for entry in storage.walk()) == pruned["bytes"] == listed["bytes"] > 0
    for version in pruned["kept_versions"]:
        split = DatasetVersion.open(storage / f"datasets/versions/{version}").split("train")
        assert all(split.encoded(index).startswith(b"\x89PNG") for index in range(len(split)))
    for result in results:
        if result["best"]:
            yolov5_dist.Detector.load(result["best"])
    week.champion_classes()


def check_no_credentials(week, folder):
    bucket, ray_logs = locate(week.bucket), locate(week.cluster.ray_folder)
    places = [(root / entry.path) for root in (bucket, locate(folder), ray_logs) for entry in root.walk()]
    assert any(place.name == "server.db" for place in places) and any(
        place.name.startswith("job-driver") for place in places
    )
    contents = {str(place): place.read_bytes() for place in places if place.is_file()} | {
        "screen": "".join(week.outputs).encode()
    }
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "RAY_AUTH_TOKEN"):
        assert [place for place, content in contents.items() if os.environ[name].encode() in content] == []
