"""Reading upstream YOLOv5's `.pt` checkpoints, which are pickles, without running anything they name."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from yolov5_dist.errors import InputError
from yolov5_dist.model.spec import ModelSpec, parse_spec

LICENCE = "Ultralytics YOLOv5 terms: GPL-3.0 for the v7.0 releases and earlier, AGPL-3.0 after them"

# Each of these is replaced by an inert record. The list only decides what counts as a checkpoint at all.
EXPECTED_NAMES = re.compile(
    r"(yolov5\.)?(models|utils\.activations)\.[\w.]+|torch\.nn\.modules\.[\w.]+|pathlib\.[\w.]*Path"
    r"|numpy\.(dtype|ndarray|_?core\.multiarray\.(_reconstruct|scalar))|argparse\.Namespace"
)


class Checkpoint(NamedTuple):
    spec: ModelSpec
    state: dict[str, Tensor]
    names: list[str]
    imgsz: int


class Record:
    """Stands in for a pickled object: keeps its attributes and does nothing."""

    attributes: dict[str, Any] = {}  # noqa: RUF012

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.attributes = state if isinstance(state, dict) else {}

    def walk(self, prefix: str = "") -> Iterator[tuple[str, "Record"]]:
        yield prefix, self
        for name, child in self.attributes.get("_modules", {}).items():
            if child is not None:
                yield from child.walk(f"{prefix}{name}.")


def read_checkpoint(path: Path) -> Checkpoint:
    content = unpickle(path)
    model = (content.get("ema") or content.get("model")) if isinstance(content, dict) else content
    if not isinstance(model, Record) or "yaml" not in model.attributes:
        raise InputError(f"{path} holds no YOLOv5 detection model. Give a checkpoint such as best.pt.")
    try:
        options = content.get("opt") if isinstance(content, dict) else None
        return convert(model, options if isinstance(options, dict) else {}, path)
    except (KeyError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is not laid out like a YOLOv5 checkpoint ({error!r}).") from error


def unpickle(path: Path) -> Any:
    damaged = f"{path} is truncated, damaged or an unusual pickle. Copy or download the checkpoint again."
    try:
        names = sorted(torch.serialization.get_unsafe_globals_in_checkpoint(path))
    except Exception as error:
        raise InputError(damaged) from error
    if any(name.startswith("ultralytics.") for name in names):
        raise InputError(
            f"{path} is an anchor-free Ultralytics model (YOLOv5u, YOLOv8 or later), which is not supported. "
            "Use an anchor-based YOLOv5 checkpoint, such as yolov5s.pt."
        )
    if foreign := [name for name in names if not EXPECTED_NAMES.fullmatch(name)]:
        raise InputError(
            f"{path} was refused: its pickle names {', '.join(foreign[:3])}, which could run code and is no "
            "part of a YOLOv5 checkpoint. Nothing was run. Get the file from a source you trust."
        )
    stand_ins: list[Any] = [(type(name.rpartition(".")[2], (Record,), {}), name) for name in names]
    try:
        with torch.serialization.safe_globals(stand_ins):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise InputError(damaged) from error


def convert(model: Record, options: dict[str, Any], path: Path) -> Checkpoint:
    spec = with_pickled_activations(parse_spec(model.attributes["yaml"], str(path)), model)
    state = {
        f"{prefix}{name}": tensor.detach().float() if tensor.is_floating_point() else tensor
        for prefix, module in model.walk()
        for group in ("_parameters", "_buffers")
        for name, tensor in module.attributes.get(group, {}).items()
        if tensor is not None and name != "anchor_grid"  # a cache, which v5 and earlier saved
    }
    # The yaml does not know what autoanchor did.
    anchors = state[f"model.{len(spec.layers) - 1}.anchors"] * model.attributes["stride"].view(-1, 1, 1)
    names = model.attributes.get("names") or range(spec.class_count)
    imgsz = options.get("imgsz")
    return Checkpoint(
        spec.with_anchors(anchors.tolist()),
        state,
        [str(names[index]) for index in range(len(names))],
        imgsz if isinstance(imgsz, int) else 640,
    )


def with_pickled_activations(spec: ModelSpec, model: Record) -> ModelSpec:
    """Older releases had other default activations, which only the pickled modules record."""
    found: dict[str, str] = {}
    for _, module in model.walk():
        activation = module.attributes.get("_modules", {}).get("act")
        if activation is not None and (name := type(activation).__name__) != "Identity":
            slope = activation.attributes.get("negative_slope", "")
            found.setdefault(type(module).__name__, f"nn.{name}({slope})")
    unusual = {owner: text for owner, text in found.items() if text != "nn.SiLU()"}
    return dataclasses.replace(
        spec,
        activation=spec.activation or unusual.get("Conv"),
        csp_activation=unusual.get("BottleneckCSP"),
    )
