import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from tests.environments import environment_with

pytestmark = pytest.mark.drill


def test_the_demo_works_from_a_wheel_with_only_its_dependencies(tmp_path):
    checkout = Path(__file__).parents[2]
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, checkout], check=True
    )
    python = environment_with(metadata.requires("yolov5-dist"), tmp_path / "env")
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "--no-index", wheel], check=True
    )

    home = subprocess.check_output(
        [python, "-c", "import yolov5_dist; print(yolov5_dist.__file__)"], cwd=tmp_path, text=True
    )
    assert home.startswith(str(tmp_path))
    result = json.loads(
        subprocess.check_output([python.with_name("yolov5-dist"), "demo", "--json"], cwd=tmp_path)
    )
    assert result["status"] == "promoted" and result["metrics"]["map50"] > 0.8
