import hashlib
import json
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from tests.commands import command_line
from yolov5_dist.datasets.demo import draw_dataset


def fingerprint(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """One `demo` as a user's shell would start it, with its network calls traced if strace is here."""
    folder, home = tmp_path_factory.mktemp("démo 100%"), tmp_path_factory.mktemp("home")
    storage, trace = folder / "runs", home.parent / "network-calls"
    draw_dataset(storage / "demo-data")
    before = fingerprint(storage / "demo-data")
    # MLflow's telemetry turns itself off under these, which would hide it.
    hidden = ("CI", "PYTEST_CURRENT_TEST", "MLFLOW_DISABLE_TELEMETRY", "AWS_EC2_METADATA_DISABLED")
    environment = {name: value for name, value in os.environ.items() if name not in hidden} | {
        "HOME": str(home)
    }
    calls = "trace=connect,bind,sendto,sendmmsg"
    tracing = (
        ["strace", "-f", "--seccomp-bpf", "-qq", "-s", "0", "-e", calls, "-o", trace]
        if shutil.which("strace")
        else []
    )
    finished = subprocess.run(
        [*tracing, *command_line("demo", "--json")],
        cwd=folder,
        env=environment,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert finished.returncode == 0, finished.stderr
    return SimpleNamespace(
        result=json.loads(finished.stdout),
        screen=finished.stderr,
        storage=storage,
        data=storage / "demo-data",
        home=home,
        trace=trace,
        source_changed=before != fingerprint(storage / "demo-data"),
    )
