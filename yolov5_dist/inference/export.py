"""Exports that have been run and compared with their source before anyone sees them."""

import io
import json
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from yolov5_dist.boxes import Floats
from yolov5_dist.errors import InputError
from yolov5_dist.inference.export_checks import check_nms, check_rows, probe_images
from yolov5_dist.inference.letterbox import round_up
from yolov5_dist.inference.nms import Selection
from yolov5_dist.inference.onnx_backend import NEEDS_EXTRA, open_session
from yolov5_dist.inference.settings import ExportSettings
from yolov5_dist.model.network import Network
from yolov5_dist.model.weights import Weights, read_weights

if TYPE_CHECKING:
    from onnx import ModelProto, ValueInfoProto

DEFAULTS = ExportSettings()
DEFAULT_SELECTION = Selection()
MAX_SIDE = 8192


@dataclass(frozen=True)
class Export:
    content: bytes
    box_error: float  # the largest difference from the source model, in pixels
    score_error: float


class Decoded(nn.Module):
    """What is exported: images in, decoded rows out, both in the weights' number format."""

    def __init__(self, network: Network, dtype: torch.dtype) -> None:
        super().__init__()
        self.network = network.fused()
        anchors = self.network.head.anchors
        self.to(dtype).eval()
        self.network.head.anchors = anchors

    def forward(self, images: Tensor) -> Tensor:
        return self.network.head.decode(self.network(images)).to(images.dtype)


class Exporter:
    def __init__(self, weights: Weights, settings: ExportSettings = DEFAULTS) -> None:
        sides = settings.imgsz or (weights.imgsz,)
        if len(sides) > 2 or not all(32 <= side <= MAX_SIDE for side in sides):
            raise InputError(f"--imgsz takes a side, or a height and a width, of 32 to {MAX_SIDE} pixels.")
        self.weights, self.settings, self.source = weights, settings, weights.network()
        self.step = self.source.size_multiple
        self.height, self.width = round_up(sides[0], self.step), round_up(sides[-1], self.step)
        self.dtype = torch.float16 if settings.half else torch.float32

    def trace(self) -> tuple[nn.Module, tuple[Tensor], Any]:
        """The module, an example input and its open dimensions."""
        shape, dimensions = (self.settings.batch_size, self.height, self.width), None
        if self.settings.dynamic:
            # Tracing takes a size of 1, at any layer, for a constant.
            shape = (2, 3 * self.step, 4 * self.step)
            dimensions = (dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC),)
        example = torch.zeros(shape[0], self.source.spec.input_channels, *shape[1:], dtype=self.dtype)
        return Decoded(self.source, self.dtype), (example,), dimensions

    def inputs(self) -> list[Tensor]:
        shapes = [(self.settings.batch_size, self.height, self.width)]
        if self.settings.dynamic:
            shapes = [(1, self.height, self.width), (3, 5 * self.step, 2 * self.step)]
        return [probe_images(*shape, self.source.spec.input_channels).to(self.dtype) for shape in shapes]

    @torch.no_grad()
    def compare(self, run: Callable[[Tensor], Floats]) -> tuple[float, float]:
        errors = [
            check_rows(run(images), self.source.head.decode(self.source(images.float())).numpy())
            for images in self.inputs()
        ]
        box_error, score_error = np.max(errors, axis=0).tolist()
        return box_error, score_error

    def metadata(self) -> dict[str, str]:
        described = {
            "stride": self.step,
            "names": dict(enumerate(self.weights.names)),
            "imgsz": max(self.height, self.width),
            "licence": self.weights.lineage.get("licence"),
        }
        return {key: str(value) for key, value in described.items() if value}

    def onnx(self, selection: Selection = DEFAULT_SELECTION) -> Export:
        """`selection` is built in if the settings ask for NMS."""
        model = self.onnx_model()
        session = open_session(model.SerializeToString())
        errors = self.compare(lambda images: session.run(None, {"images": images.numpy()})[0])
        if self.settings.nms:
            model = self.with_nms(model, selection)
        return Export(model.SerializeToString(), *errors)

    def onnx_model(self) -> "ModelProto":
        try:
            import onnx
            import onnxscript  # noqa: F401
        except ImportError:
            raise InputError(NEEDS_EXTRA) from None

        module, example, dimensions = self.trace()
        with quiet_tracing():
            program = torch.onnx.export(
                module,
                example,
                input_names=["images"],
                output_names=["output0"],
                dynamic_shapes=dimensions,
                opset_version=self.settings.opset,
                verbose=False,
            )
        assert program is not None
        model: ModelProto = program.model_proto
        if (opset := max(entry.version for entry in model.opset_import)) != self.settings.opset:
            raise InputError(f"This model cannot be written in --opset {self.settings.opset}. Use {opset}.")
        # Tracing leaves stack traces, with this machine's paths, on every node.
        for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output):
            part.ClearField("metadata_props")
        model.graph.ClearField("value_info")
        if self.settings.dynamic:
            name_dimensions(model.graph.input[0], {0: "batch", 2: "height", 3: "width"})
            name_dimensions(model.graph.output[0], {0: "batch", 1: "anchors"})
        onnx.helper.set_model_props(model, self.metadata())
        onnx.checker.check_model(model)
        return model

    def with_nms(self, plain: "ModelProto", selection: Selection) -> "ModelProto":
        import onnx

        from yolov5_dist.inference.onnx_nms import nms_model

        nms = nms_model(selection, len(self.weights.names), plain)
        images = self.inputs()[0].numpy()
        rows = open_session(plain.SerializeToString()).run(None, {"images": images})[0]
        prefixed = onnx.compose.add_prefix(plain, "network/", rename_inputs=False)
        model = onnx.compose.merge_models(prefixed, nms, [(prefixed.graph.output[0].name, "rows")])
        if not self.settings.dynamic:
            batch, detections, _ = model.graph.output[0].type.tensor_type.shape.dim
            batch.dim_value, detections.dim_value = len(rows), min(selection.max_det, rows.shape[1])
        thresholds = {"conf": selection.conf, "iou": selection.iou, "max_det": selection.max_det}
        onnx.helper.set_model_props(model, self.metadata() | {"nms": json.dumps(thresholds)})
        onnx.checker.check_model(model)
        whole = open_session(model.SerializeToString()).run(None, {"images": images})[0]
        check_nms(open_session(nms.SerializeToString()), selection, rows, whole)
        return model

    def program(self) -> Export:
        """A `torch.export` archive, with the ONNX file's metadata as extra files."""
        module, example, dimensions = self.trace()
        buffer = io.BytesIO()
        with quiet_tracing():
            program = torch.export.export(module, example, dynamic_shapes=dimensions)
            program.example_inputs = None  # they would be stored as a pickle
            for node in program.graph.nodes:
                node.meta.pop("stack_trace", None)
            torch.export.save(program, buffer, extra_files=self.metadata())
            loaded = torch.export.load(io.BytesIO(buffer.getvalue())).module()
        return Export(buffer.getvalue(), *self.compare(lambda images: loaded(images).numpy()))


def export_onnx(weights: Path, destination: Path, settings: ExportSettings = DEFAULTS) -> Path:
    """Write a checked ONNX file; by default static, float32, at the trained size and without NMS."""
    destination.write_bytes(Exporter(read_weights(weights), settings).onnx().content)
    return destination


def name_dimensions(value: "ValueInfoProto", names: dict[int, str]) -> None:
    for axis, name in names.items():
        value.type.tensor_type.shape.dim[axis].dim_param = name


@contextmanager
def quiet_tracing() -> Iterator[None]:
    """The tracers warn about their own insides; what matters is settled by running the result."""
    previous = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"A block of this model cannot be exported: {cause}") from error
    finally:
        logging.disable(previous)
