import json
import subprocess
import sys

import pytest
import yaml

from tests.commands import run_json
from tests.model.small import small_document, small_network
from yolov5_dist.errors import InputError
from yolov5_dist.model.registry import (
    USER_BLOCKS,
    block_sources,
    borrowed_blocks,
    install_blocks,
    load_blocks,
)

BLOCKS = """
import torch
from torch import nn
from yolov5_dist import register_block

REDUCTION = 4


@register_block(widths="input")
class Squeeze(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gate = nn.Sequential(nn.Linear(width, width // REDUCTION), nn.Linear(width // REDUCTION, width))

    def forward(self, x):
        return x * self.gate(x.mean((2, 3))).sigmoid().view(len(x), -1, 1, 1)


class Sum(nn.Module):
    def forward(self, parts):
        return torch.stack(parts).sum(0)


register_block(Sum, widths="none")
"""


@pytest.fixture(autouse=True)
def no_blocks_left():
    yield
    USER_BLOCKS.clear()


def custom_document():
    document = small_document()
    document["backbone"][3:] = [[-1, 1, "Squeeze", []], [[-1, 2], 1, "Sum", []], [-1, 1, "Conv", [16, 3, 2]]]
    return document | {"head": [[[4, 5], 1, "Detect", ["nc", "anchors"]]]}


def test_the_model_command_takes_a_blocks_file(tmp_path):
    (tmp_path / "mine.py").write_text(BLOCKS, encoding="utf-8")
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(custom_document()), encoding="utf-8")
    result = run_json("model", "mine.yaml", "--blocks", "mine.py", "--profile", "--img", 64, cwd=tmp_path)
    assert result["layers"][3]["parameters"] == 16 * 4 + 4 + 4 * 16 + 16
    assert result["parameters"] - result["fused_parameters"] == 8 + 8 + 16 + 16
    assert all(layer["ms"] > 0 for layer in result["layers"])


def test_blocks_travel_as_source_and_can_be_passed_on(tmp_path):
    (tmp_path / "mine.py").write_text(BLOCKS, encoding="utf-8")
    load_blocks([str(tmp_path / "mine.py")])
    sources = block_sources()
    (tmp_path / "mine.py").unlink()
    USER_BLOCKS.clear()
    install_blocks(sources)
    assert small_network(**custom_document()).strides == (8, 16)
    assert block_sources() == sources == {"mine.py": BLOCKS}


def test_another_models_blocks_do_not_replace_the_callers_own():
    install_blocks({"mine.py": BLOCKS})
    with borrowed_blocks({"theirs.py": BLOCKS.replace("REDUCTION = 4", "REDUCTION = 2")}):
        assert USER_BLOCKS["Squeeze"].factory(16).gate[0].out_features == 8
    assert block_sources() == {"mine.py": BLOCKS}


def test_a_scripts_blocks_travel_without_its_actions(tmp_path):
    actions = (
        "import json, yolov5_dist.model.registry as r\nopen('ran', 'x')\nprint(json.dumps(r.block_sources()))"
    )
    (tmp_path / "script.py").write_text(BLOCKS + actions, encoding="utf-8")
    sources = json.loads(subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path))
    assert "open(" not in sources["script.py"]
    install_blocks(sources)
    assert small_network(**custom_document()).strides == (8, 16)


def test_a_module_is_found_in_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "my_blocks.py").write_text(BLOCKS, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    load_blocks(["my_blocks"])
    assert list(USER_BLOCKS) == ["Squeeze", "Sum"]


@pytest.mark.parametrize(
    ("name", "message"), [("gone.py", "does not exist"), ("no_such_module", "No module")]
)
def test_blocks_that_cannot_be_loaded(name, message):
    with pytest.raises(InputError, match=message):
        load_blocks([name])
