import copy
import dataclasses
import io
import os
import sys
import types
from pathlib import PurePosixPath

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

from tests.model.small import small_document, small_network
from yolov5_dist.errors import InputError
from yolov5_dist.model import weights as weights_module
from yolov5_dist.model.weights import Weights, read_weights, serialise_weights


@pytest.fixture
def weights():
    network = small_network()
    return Weights(network.spec, network.state_dict(), ["猫", "no"], 96, {"parent": None, "confidence": 0.4})


def reread(weights, folder):
    (folder / "весы.safetensors").write_bytes(serialise_weights(weights))
    return read_weights(folder / "весы.safetensors")


def test_a_stripped_file_describes_itself_and_is_stable(weights, tmp_path):
    weights.state["model.5.anchors"] += 0.123456
    weights.state["model.0.bn.running_var"] += 1e-6
    read = reread(weights, tmp_path)
    assert (read.names, read.imgsz, read.lineage) == (weights.names, 96, weights.lineage)
    assert read.spec.anchors == read.pixel_anchors.tolist() == weights.pixel_anchors.tolist()
    assert torch.equal(read.state["model.0.bn.running_var"], weights.state["model.0.bn.running_var"])
    assert torch.equal(read.state["model.0.conv.weight"], weights.state["model.0.conv.weight"].half().float())
    assert serialise_weights(read) == serialise_weights(weights)


def test_values_too_large_for_half_precision_survive(weights, tmp_path):
    weights.state["model.0.bn.weight"][0] = 1e5
    assert reread(weights, tmp_path).state["model.0.bn.weight"][0] == 1e5


def test_stripped_yolov5n_is_under_4_mb_and_loses_nothing(shared, tmp_path):
    original = read_weights(shared / "weights/yolov5n.pt")
    assert len(serialise_weights(original)) < 4_000_000
    read = reread(original, tmp_path)
    assert read.names[::79] == ["person", "toothbrush"] and "GPL" in read.lineage["licence"]
    torch.testing.assert_close(read.state, original.state, atol=0, rtol=0)


def test_a_newer_format_is_refused(weights, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(weights_module, "FORMAT_VERSION", 2)
        (tmp_path / "new.safetensors").write_bytes(serialise_weights(weights))
    with pytest.raises(InputError, match="newer yolov5-dist"):
        read_weights(tmp_path / "new.safetensors")


def test_tensors_that_do_not_fit_the_yaml_are_named(weights):
    with pytest.raises(InputError, match=r"model\.5\.m\.0\.weight is missing or does not fit"):
        dataclasses.replace(weights, spec=weights.spec.with_classes(5)).network()


@pytest.fixture
def disguised(monkeypatch):
    """Turns our network into whole pickled modules under another package's class names."""

    def class_named(package, name):
        for depth in range(1, package.count(".") + 2):
            parent = ".".join(package.split(".")[:depth])
            if parent not in sys.modules:
                monkeypatch.setitem(sys.modules, parent, types.ModuleType(parent))
        return vars(sys.modules[package]).setdefault(name, type(name, (nn.Module,), {"__module__": package}))

    def disguise(network, document=None, package="models.common"):
        model = copy.deepcopy(network).half()
        del model.spec
        for module in model.modules():
            if type(module).__module__.startswith("yolov5_dist"):
                module.__class__ = class_named(package, type(module).__name__.removesuffix("Unit"))
        vars(model).update(
            yaml=document or small_document(), names={0: "cat", 1: 7}, stride=torch.tensor([8.0, 16])
        )
        return model

    return disguise


def test_an_unstripped_checkpoint_gives_its_average_and_its_fitted_anchors(disguised, tmp_path):
    live, average = small_network(), small_network()
    average.head.set_pixel_anchors([[[3, 4], [5, 6]], [[30, 40], [50, 60]]])
    nn.init.constant_(average.model[0].bn.bias, 0.5)
    checkpoint = {
        "epoch": 3,
        "best_fitness": np.array([0.4]),
        "model": disguised(live),
        "ema": disguised(average),
        "updates": np.int64(9),
        "optimizer": {"state": {0: {"momentum_buffer": torch.ones(2)}}},
        "opt": {"imgsz": 416, "save_dir": PurePosixPath("runs/train/exp")},
    }
    torch.save(checkpoint, tmp_path / "last.pt")
    read = read_weights(tmp_path / "last.pt")
    assert (read.names, read.imgsz) == (["cat", "7"], 416)
    assert read.spec.anchors == read.pixel_anchors.tolist() == [[[3, 4], [5, 6]], [[30, 40], [50, 60]]]
    assert (read.network().model[0].bn.bias == 0.5).all()


def test_an_older_releases_activations_are_kept(disguised, tmp_path):
    backbone = small_document()["backbone"]
    backbone[3] = [-1, 1, "BottleneckCSP", [16]]
    old = small_network(backbone=backbone, activation="nn.Hardswish()", csp_activation="nn.LeakyReLU(0.1)")
    torch.save({"model": disguised(old, small_document(backbone=backbone))}, tmp_path / "old.pt")
    layers = reread(read_weights(tmp_path / "old.pt"), tmp_path).network().model
    assert isinstance(layers[0].act, nn.Hardswish) and layers[3].act.negative_slope == 0.1


def test_an_anchor_free_checkpoint_is_refused(disguised, tmp_path):
    torch.save(
        {"model": disguised(small_network(), package="ultralytics.nn.tasks")}, tmp_path / "yolov5nu.pt"
    )
    with pytest.raises(InputError, match="anchor-free"):
        read_weights(tmp_path / "yolov5nu.pt")


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_pickle_that_would_run_code_is_refused_unrun(disguised, tmp_path, protocol, monkeypatch):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    content = {"model": disguised(small_network()), "git": MakesFolder()}
    torch.save(content, tmp_path / "odd.pt", pickle_protocol=protocol)
    with pytest.raises(
        InputError, match=r"mkdir, which could run code" if protocol == 2 else "unusual pickle"
    ):
        read_weights(tmp_path / "odd.pt")
    assert not (tmp_path / "ran").exists()


def saved(content):
    buffer = io.BytesIO()
    torch.save(content, buffer)
    return buffer.getvalue()


def test_files_that_are_no_whole_model(weights, disguised, tmp_path):
    cases = [
        (saved({"model": disguised(small_network())})[:-5000], "truncated"),
        (serialise_weights(weights)[:-5000], "truncated"),
        (saved(weights.state), "holds no YOLOv5 detection model"),
        (safetensors.torch.save(weights.state), "does not describe a model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"", "not a weights file"),
    ]
    for content, message in cases:
        (tmp_path / "best.pt").write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_weights(tmp_path / "best.pt")
