"""YOLOv5 as a distributed workflow. The names below load on first use, so importing this costs nothing."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["Detector", "InputError", "UnavailableError", "prepare", "register_block", "run", "train"]

HOMES = {
    "Detector": "pipeline.detector",
    "InputError": "errors",
    "UnavailableError": "errors",
    "prepare": "pipeline.functions",
    "register_block": "model.registry",
    "run": "pipeline.functions",
    "train": "pipeline.functions",
}

if TYPE_CHECKING:
    from yolov5_dist.errors import InputError, UnavailableError
    from yolov5_dist.model.registry import register_block
    from yolov5_dist.pipeline.detector import Detector
    from yolov5_dist.pipeline.functions import prepare, run, train


def __getattr__(name: str) -> Any:
    if name not in HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{HOMES[name]}"), name)
