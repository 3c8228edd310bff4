import ast
import io
import zipfile
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import torch

import yolov5_dist
from tests.commands import run_json
from tests.inference.media import picture
from yolov5_dist.errors import InputError
from yolov5_dist.inference import onnx_nms
from yolov5_dist.inference.detector import Detector
from yolov5_dist.inference.export import Exporter, export_onnx
from yolov5_dist.inference.nms import Selection
from yolov5_dist.inference.onnx_backend import open_session
from yolov5_dist.inference.settings import ExportSettings
from yolov5_dist.model.network import Network
from yolov5_dist.model.spec import load_spec
from yolov5_dist.model.weights import Weights, read_weights
from yolov5_dist.pipeline.export_settings import ExportJob

SQUARES = [picture(seed, 80, 80) for seed in range(3)]


def exporter(weights, **settings):
    return Exporter(read_weights(weights), ExportSettings(**settings))


def shape(value):
    return [side.dim_param or side.dim_value for side in value.type.tensor_type.shape.dim]


def assert_same_detections(path, weights, images, square=False, **options):
    expected = Detector.load(weights, half=False, square=square)(images, **options)
    for found, wanted in zip(Detector.load(path)(images, **options), expected, strict=True):
        assert len(found) and found.names == wanted.names
        assert found.boxes == pytest.approx(wanted.boxes, abs=0.01)


@pytest.fixture(scope="module")
def static(weights, tmp_path_factory):
    return export_onnx(
        weights, tmp_path_factory.mktemp("export") / "модель.onnx", ExportSettings(batch_size=2)
    )


def test_the_static_file_has_upstreams_layout(static, weights):
    model = onnx.load(static)
    (images,), (output,) = model.graph.input, model.graph.output
    assert (images.name, shape(images), output.name, shape(output)) == (
        "images",
        [2, 3, 64, 64],
        "output0",
        [2, 160, 7],
    )
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert metadata["stride"] == "32" and ast.literal_eval(metadata["names"]) == {0: "猫", 1: "../dog"}
    assert str(Path(yolov5_dist.__file__).parent).encode() not in static.read_bytes()
    assert_same_detections(static, weights, [*SQUARES, picture(0, 90, 30), picture(1, 20, 90)], square=True)


def test_opencv_runs_the_static_file(static):
    images = cv2.dnn.blobFromImages(SQUARES[:2], 1 / 255, (64, 64))
    network = cv2.dnn.readNetFromONNX(np.fromfile(static, np.uint8))
    network.setInput(images)
    assert network.forward() == pytest.approx(open_session(static).run(None, {"images": images})[0], abs=1e-3)


def test_what_a_static_file_cannot_do(static, tmp_path):
    with pytest.raises(InputError, match="--dynamic"):
        Detector.load(static, imgsz=128)
    with pytest.raises(InputError, match="--augment"):
        Detector.load(static, augment=True)
    (tmp_path / "cut.onnx").write_bytes(static.read_bytes()[:999])
    with pytest.raises(InputError, match="cannot be loaded"):
        Detector.load(tmp_path / "cut.onnx")
    foreign = onnx.load(static)
    foreign.ClearField("metadata_props")
    onnx.save(foreign, tmp_path / "foreign.onnx")
    with pytest.raises(InputError, match="not a YOLOv5 detection export"):
        Detector.load(tmp_path / "foreign.onnx")


def test_a_dynamic_file_takes_any_shape(weights, tmp_path):
    path = export_onnx(weights, tmp_path / "dynamic.onnx", ExportSettings(dynamic=True))
    graph = onnx.load(path).graph
    assert (shape(graph.input[0]), shape(graph.output[0])) == (
        ["batch", 3, "height", "width"],
        ["batch", "anchors", 7],
    )
    assert_same_detections(path, weights, [picture(0, 90, 30), picture(1, 20, 90), *SQUARES])


@pytest.mark.parametrize("options", [{"max_det": 1000}, {"max_det": 9, "agnostic": True, "classes": [1]}])
def test_built_in_nms_gives_the_detectors_boxes(static, weights, tmp_path, options):
    model = exporter(weights, batch_size=2).with_nms(onnx.load(static), Selection(**options))
    assert shape(model.graph.output[0]) == [2, min(options["max_det"], 160), 6]
    onnx.save(model, tmp_path / "nms.onnx")
    assert_same_detections(tmp_path / "nms.onnx", weights, SQUARES, **options)


def test_the_checks_catch_a_wrong_export(static, weights, monkeypatch):
    other, session = exporter(weights, batch_size=2), open_session(static)
    other.source.head.anchors *= 1.05
    with pytest.raises(InputError, match="differs from the model"):
        other.compare(lambda images: session.run(None, {"images": images.numpy()})[0])
    monkeypatch.setattr(onnx_nms, "BY_CLASS", onnx_nms.AS_ONE_GROUP)
    with pytest.raises(InputError, match="NMS differs"):
        other.with_nms(onnx.load(static), Selection(conf=0.6))


def test_a_program_holds_no_pickle_and_runs_alone(weights):
    content = exporter(weights, dynamic=True).program().content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        assert not [
            name for name in archive.namelist() if archive.read(name).startswith((b"PK\3\4", b"\x80\x02"))
        ]
    extra = {"stride": ""}
    module = torch.export.load(io.BytesIO(content), extra_files=extra).module()
    assert module(torch.rand(5, 3, 32, 96)).shape == (5, 120, 7) and extra["stride"] == "32"


def test_the_command_with_half_precision_and_nms(weights, tmp_path):
    result = run_json("export", "--weights", weights, "--half", "--nms", "--img", 64, 90, cwd=tmp_path)
    assert result["files"] == [str(tmp_path.resolve() / "runs/export/exp/best.onnx")]
    (images,) = open_session(Path(result["files"][0])).get_inputs()
    assert (images.type, images.shape) == ("tensor(float16)", [1, 3, 64, 96])
    assert len(Detector.load(result["files"][0])(SQUARES)[0])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"include": ("engine",)}, "trtexec"),
        ({"include": ("onxx",)}, "Did you mean 'onnx'"),
        ({"include": ("pt2",), "nms": True}, "ONNX only"),
    ],
)
def test_formats_that_are_not_offered(flags, message):
    with pytest.raises(InputError, match=message):
        ExportJob(weights="best.safetensors", **flags)


@pytest.mark.drill
@pytest.mark.parametrize("dynamic", [False, True])
def test_every_module_exports(shared, dynamic):
    network = Network(load_spec(shared / "golden/zoo.yaml"))
    weights = Weights(network.spec, network.state_dict(), ["a", "b"], 96)
    assert Exporter(weights, ExportSettings(dynamic=dynamic)).onnx().score_error < 1e-4
