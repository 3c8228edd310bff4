"""Fixtures for every test. Nothing here reaches beyond loopback."""

import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

pytest_plugins = ["tests.servers"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Keeps the developer's cluster, registry, credentials and cache out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "RAY_ADDRESS", "RAY_API_", "MLFLOW_TRACKING", "MLFLOW_REGISTRY")):
                patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("YOLOV5_DIST_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def seeded():
    """New networks and random tensors are the same in every run, whichever tests came before."""
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def shared():
    """The folder of real datasets, weights and reference values."""
    if not os.environ.get("YOLOV5_DIST_TEST_DATA"):
        pytest.skip("YOLOV5_DIST_TEST_DATA does not name the folder of real datasets and reference values")
    return Path(os.environ["YOLOV5_DIST_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """The demo's dataset, in a folder whose name needs care."""
    from yolov5_dist.datasets.demo import draw_dataset

    folder = tmp_path_factory.mktemp("source") / "фигуры 1"
    draw_dataset(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from tests.training.rig import TINY_MODEL

    path = tmp_path_factory.mktemp("model") / "tiny.yaml"
    path.write_text(TINY_MODEL, encoding="utf-8")
    return path
