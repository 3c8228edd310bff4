"""Weight files: safetensors that carry their own description, and upstream's checkpoints."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from yolov5_dist.boxes import Floats
from yolov5_dist.errors import InputError
from yolov5_dist.model import upstream
from yolov5_dist.model.network import Network
from yolov5_dist.model.spec import ModelSpec, parse_spec

FORMAT_VERSION = 1
# One key holds everything, since safetensors writes several in an order that changes from run to run.
METADATA_KEY = "yolov5-dist"


@dataclass(frozen=True)
class Weights:
    spec: ModelSpec
    state: dict[str, Tensor] = field(repr=False)
    names: list[str]
    imgsz: int
    lineage: dict[str, Any] = field(default_factory=dict)

    def network(self) -> Network:
        """A new float32 network in eval mode."""
        with torch.random.fork_rng(devices=[]):
            network = Network(self.spec)
        for name, expected in network.state_dict().items():
            if name not in self.state or self.state[name].shape != expected.shape:
                raise InputError(
                    f"{self.spec.origin}: the tensor {name} is missing or does not fit the model's yaml. "
                    "The file was fused, pruned or saved by changed code; use the checkpoint as trained."
                )
        if extra := network.load_state_dict(self.state, strict=False).unexpected_keys:
            raise InputError(
                f"{self.spec.origin}: the model's yaml has no place for the tensor {extra[0]}. "
                "If its blocks were changed, register them with --blocks."
            )
        return network.eval()

    @property
    def pixel_anchors(self) -> Floats:
        return self.network().head.pixel_anchors()


def read_weights(path: str | os.PathLike[str]) -> Weights:
    """The format is told by content, since people rename files."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            start = file.read(9)
    except OSError as error:
        raise InputError(f"Cannot read the weights {path}: {error.strerror}. Check --weights.") from None
    if path.suffix.lower() == ".pt2":
        raise InputError(
            f"{path} is for torch.export.load, and holds a program, which is not run here. "
            "Give the weights file that it was exported from, or an ONNX export."
        )
    if start.startswith(b"PK\x03\x04"):
        weights = Weights(*upstream.read_checkpoint(path), lineage={"licence": upstream.LICENCE})
    elif start[8:] == b"{":
        weights = read_safetensors(path)
    elif start == b"version h":
        raise InputError(f"{path} is a Git LFS pointer. Run `git lfs pull`.")
    else:
        raise InputError(
            f"{path} is not a weights file. Give a .safetensors file from training, or a YOLOv5 .pt "
            "checkpoint saved by torch 1.6 or later."
        )
    if len(weights.names) != weights.spec.class_count:
        raise InputError(
            f"{path} has {len(weights.names)} class names for {weights.spec.class_count} classes. "
            "Use the checkpoint as trained."
        )
    return weights


def read_safetensors(path: Path) -> Weights:
    try:
        with safetensors.safe_open(path, "pt") as file:
            description = json.loads((file.metadata() or {})[METADATA_KEY])
            if description["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer yolov5-dist. Upgrade to read it.")
            stored = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        # Copies, so that the file is not mapped and can be replaced.
        state = {
            name: tensor.to(torch.float32 if tensor.is_floating_point() else tensor.dtype, copy=True)
            for name, tensor in stored.items()
        }
        spec = parse_spec(description["model"], str(path))
        return Weights(spec, state, description["names"], description["imgsz"], description["lineage"])
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is truncated or damaged ({error}). Copy it again.") from None
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{path} does not describe a model. Give weights/best.safetensors or weights/last.safetensors."
        ) from None


def serialise_weights(weights: Weights) -> bytes:
    """The stripped file: parameters in half precision, buffers in float32. Equal weights give equal bytes."""
    network = weights.network()
    tensors = network.state_dict()
    for name, parameter in network.named_parameters():
        halved = parameter.detach().half()
        if halved.isfinite().all():
            tensors[name] = halved
    spec = weights.spec
    anchors = network.head.pixel_anchors()
    description = {
        "format_version": FORMAT_VERSION,
        # Placeholders hold a zero, and stay a count.
        "model": (spec.with_anchors(anchors.tolist()) if anchors.all() else spec).as_document(),
        "names": weights.names,
        "imgsz": weights.imgsz,
        "lineage": weights.lineage,
    }
    return safetensors.torch.save(
        {name: tensor.contiguous() for name, tensor in tensors.items()},
        {METADATA_KEY: json.dumps(description, sort_keys=True)},
    )
