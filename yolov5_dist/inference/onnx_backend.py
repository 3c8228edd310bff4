"""Running an ONNX file in upstream's layout with ONNX Runtime."""

import ast
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from yolov5_dist.boxes import Floats, to_centre_size
from yolov5_dist.errors import InputError
from yolov5_dist.images import Pixels
from yolov5_dist.inference.backend import RawObserver
from yolov5_dist.inference.letterbox import Size, round_up
from yolov5_dist.model.precision import choose_device

NEEDS_EXTRA = "ONNX needs more packages: pip install onnx onnxruntime onnxscript"


def open_session(model: Path | bytes, device: str | torch.device | None = "cpu") -> Any:
    """On a GPU only if this build of ONNX Runtime can; asking for one that it cannot use is an error."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
    except ImportError:
        raise InputError(NEEDS_EXTRA) from None
    onnxruntime.disable_telemetry_events()
    providers: list[Any] = ["CPUExecutionProvider"]
    chosen = device if isinstance(device, torch.device) else choose_device(device)
    if chosen.type == "cuda" and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        providers.insert(0, ("CUDAExecutionProvider", {"device_id": chosen.index or 0}))
    elif device and chosen.type != "cpu":
        raise InputError(f"This ONNX Runtime cannot use {chosen}. Install onnxruntime-gpu, or use the cpu.")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the cores also decode images
    return onnxruntime.InferenceSession(model, options, providers=providers)


class OnnxBackend:
    canvas: Size | None

    def __init__(self, path: Path, imgsz: int | None, device: str | torch.device | None) -> None:
        try:
            self.session = open_session(path, device)
        except InputError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError(f"{path} cannot be loaded as ONNX ({error}). Export it again.") from None
        try:
            trained_size = self.read_layout()
        except (KeyError, IndexError, TypeError, ValueError, SyntaxError):
            raise InputError(
                f"{path} is not a YOLOv5 detection export, with one input, one output of (batch, rows, "
                "5 + classes), and 'stride' and 'names' as metadata. Make one with `yolov5-dist export`."
            ) from None
        self.imgsz = max(self.canvas) if self.canvas else round_up(imgsz or trained_size, self.size_multiple)
        if imgsz and round_up(imgsz, self.size_multiple) != self.imgsz:
            raise InputError(
                f"{path} takes only size {self.imgsz}. Leave out --imgsz, or export with --dynamic."
            )

    def read_layout(self) -> int:
        metadata = self.session.get_modelmeta().custom_metadata_map
        names = ast.literal_eval(metadata["names"])
        self.names = [str(names[number]) for number in range(len(names))]
        self.size_multiple = int(metadata["stride"])
        self.built_in_nms: dict[str, Any] | None = json.loads(metadata.get("nms", "null"))
        (self.input,), (output,) = self.session.get_inputs(), self.session.get_outputs()
        batch, _, height, width = (side if isinstance(side, int) else 0 for side in self.input.shape)
        self.fixed_batch, self.canvas = batch, (width, height) if width and height else None
        if output.shape[2] != (6 if self.built_in_nms else 5 + len(names)):
            raise ValueError
        return int(metadata.get("imgsz", 640))

    def batch_size(self, canvas: Size) -> int:
        return self.fixed_batch or 1

    def rows(self, canvases: Sequence[Pixels], threshold: float, observe: RawObserver | None) -> list[Floats]:
        step = self.fixed_batch or len(canvases)
        filled = np.stack([*canvases, *[canvases[-1]] * (-len(canvases) % step)])
        images = np.ascontiguousarray(filled.transpose(0, 3, 1, 2)) / np.float32(255)
        images = images.astype(np.float16 if "float16" in self.input.type else np.float32, copy=False)
        outputs = [
            rows.astype(np.float32, copy=False)
            for batch in np.split(images, len(images) // step)
            for rows in self.session.run(None, {self.input.name: batch})[0]
        ]
        return [self.as_rows(rows) if self.built_in_nms else rows for rows in outputs[: len(canvases)]]

    def as_rows(self, detections: Floats) -> Floats:
        """Finished detections as decoded rows, so that they take the same way out as any others."""
        is_class = detections[:, 5:] == np.arange(len(self.names))
        return np.concatenate([to_centre_size(detections[:, :4]), detections[:, 4:5], is_class], axis=1)
