import hashlib
import json
from types import SimpleNamespace

import pytest

from tests.commands import run_command
from yolov5_dist.datasets.demo import draw_dataset


def fingerprint(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder, home = tmp_path_factory.mktemp("démo 100%"), tmp_path_factory.mktemp("home")
    storage = folder / "runs"
    draw_dataset(storage / "demo-data")
    before = fingerprint(storage / "demo-data")
    finished = run_command("demo", "--json", cwd=folder, environment={"HOME": str(home)})
    assert finished.returncode == 0, finished.stderr
    return SimpleNamespace(
        result=json.loads(finished.stdout),
        screen=finished.stderr,
        storage=storage,
        data=storage / "demo-data",
        home=home,
        source_changed=before != fingerprint(storage / "demo-data"),
    )
