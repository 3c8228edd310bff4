"""The registered model's entry point. MLflow stores this file and runs it when the model is loaded."""

import base64
import binascii
import inspect
import re
from pathlib import Path
from typing import Any

import mlflow
import pandas
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.model import PythonModel

from yolov5_dist.boxes import Detections
from yolov5_dist.inference.detector import Detector
from yolov5_dist.model.registry import load_blocks

BASE64 = re.compile(rb"(?:data:[\w/+.-]+;base64,)?([A-Za-z0-9+/=\s]+)")


class ServedDetector(PythonModel):
    def load_context(self, context: Any) -> None:
        package = Path(inspect.getfile(Detections)).parent
        load_blocks(sorted(map(str, package.glob("own_blocks/*.py"))))
        self.detector = Detector.load(context.artifacts["weights"])

    def predict(self, context: Any, model_input: pandas.DataFrame, params: Any = None) -> pandas.DataFrame:
        if not (0 <= params["conf"] <= 1 and 0 <= params["iou"] <= 1 and params["max_det"] >= 1):
            raise MlflowException.invalid_parameter_value(
                "conf and iou lie from 0 to 1, and max_det is at least 1."
            )
        results = self.detector.attempt([image_bytes(cell) for cell in model_input["image"]], **params)
        columns = ["boxes", "scores", "names", "error"]
        return pandas.DataFrame([row(result) for result in results], model_input.index, columns, dtype=object)


def image_bytes(cell: object) -> bytes:
    """Some request layouts deliver the base64 text undecoded. Text is never taken for a path."""
    data = (
        cell.encode()
        if isinstance(cell, str)
        else bytes(cell)
        if isinstance(cell, bytes | bytearray)
        else b""
    )
    try:
        return base64.b64decode(text[1]) if (text := BASE64.fullmatch(data)) else data
    except binascii.Error:
        return data


def row(result: Detections | Exception) -> tuple[Any, ...]:
    if isinstance(result, Exception):
        return [], [], [], str(result)
    return result.boxes.tolist(), result.scores.tolist(), result.names, None


mlflow.models.set_model(ServedDetector())
