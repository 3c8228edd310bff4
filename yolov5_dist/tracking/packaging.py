"""Packing weights and the code that runs them as an MLflow pyfunc model, with no pickle."""

import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from yolov5_dist.tracking.carried_code import NAME_PREFIX, write_code

REQUIRED = (
    "mlflow",
    "numpy",
    "opencv-python-headless",
    "pandas",
    "pillow",
    "pyyaml",
    "safetensors",
    "simplejpeg",
    "torch",
)


def save_model(
    destination: Path, files: Mapping[str, Path], blocks: Mapping[str, str], facts: Mapping[str, Any]
) -> None:
    """`files` go under `artifacts/` with their own names; one of them is `weights`."""
    import mlflow.pyfunc
    import pandas

    with (
        tempfile.TemporaryDirectory() as scratch,
        forgetting_carried_code(),
        warnings.catch_warnings(action="ignore"),
    ):
        artifacts = {name: str(path) for name, path in files.items()}
        if blocks:
            artifacts["blocks"] = str(write_blocks(Path(scratch) / "blocks", blocks))
        code, entry = write_code(Path(scratch), blocks)
        # MLflow runs the entry point before it has copied the code.
        sys.path.insert(0, scratch)
        mlflow.pyfunc.save_model(
            str(destination),
            python_model=str(entry),
            artifacts=artifacts,
            code_paths=[str(code)],
            signature=signature(),
            input_example=pandas.DataFrame({"image": [example_image()]}),
            pip_requirements=[f"{name}=={metadata.version(name).partition('+')[0]}" for name in REQUIRED],
            metadata=dict(facts),
        )


def predict_with(folder: Path, images: Sequence[bytes]) -> list[dict[str, Any]]:
    """Loads a packaged model as a consumer would."""
    import mlflow.pyfunc
    import pandas

    with forgetting_carried_code():
        rows: list[dict[str, Any]] = (
            mlflow.pyfunc.load_model(str(folder))
            .predict(pandas.DataFrame({"image": images}))
            .to_dict("records")
        )
    return rows


@contextmanager
def forgetting_carried_code() -> Iterator[None]:
    """MLflow leaves a model's code on the path and among the modules, though its folder may go."""
    path, modules = list(sys.path), set(sys.modules)
    try:
        yield
    finally:
        sys.path = path
        for name in set(sys.modules) - modules:
            if name.startswith(NAME_PREFIX):
                del sys.modules[name]


def signature() -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import Array

    outputs: list[Any] = [
        ColSpec(Array(Array(DataType.double)), "boxes"),
        ColSpec(Array(DataType.double), "scores"),
        ColSpec(Array(DataType.string), "names"),
        ColSpec(DataType.string, "error", required=False),
    ]
    parameters = [
        ParamSpec("conf", "double", 0.25),
        ParamSpec("iou", "double", 0.45),
        ParamSpec("max_det", "long", 1000),
    ]
    return ModelSignature(
        Schema([ColSpec(DataType.binary, "image")]), Schema(outputs), ParamSchema(parameters)
    )


def example_image() -> bytes:
    """Drawn, so that no training image leaves with the model."""
    return cv2.imencode(".png", np.full((32, 32, 3), 128, np.uint8))[1].tobytes()


def write_blocks(folder: Path, blocks: Mapping[str, str]) -> Path:
    """As they were written, for this package; the carried code has copies that import from it."""
    folder.mkdir()
    for name, source in blocks.items():
        (folder / name).write_text(source, encoding="utf-8")
    return folder


def read_blocks(artifacts: Path) -> dict[str, str]:
    return {path.name: path.read_text(encoding="utf-8") for path in sorted(artifacts.glob("blocks/*.py"))}
