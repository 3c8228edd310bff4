"""From a spec to layers: widths and limits first, then allocation, then a check that shapes meet."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from yolov5_dist.errors import InputError
from yolov5_dist.model.catalogue import find_block, resolve_argument
from yolov5_dist.model.head import DetectionHead
from yolov5_dist.model.registry import USER_BLOCKS
from yolov5_dist.model.spec import MAX_NUMBER, LayerSpec, ModelSpec, check_arguments

MAX_PARAMETERS = 1_000_000_000
MAX_BLOCKS = 1_000
MAX_VALUES_PER_PIXEL = 1_024
PROBE_SIDE = 512

Shape = tuple[int, int, int]  # channels, height and width


@dataclass(frozen=True)
class LayerPlan:
    """The constructor calls of one layer; several are stacked."""

    factory: Callable[..., nn.Module]
    calls: list[list[Any]]
    width: int
    repeats: int = 1

    def build(self) -> nn.Module:
        copies = [self.factory(*arguments) for arguments in self.calls]
        return copies[0] if len(copies) == 1 else nn.Sequential(*copies)


@contextmanager
def blaming(spec: ModelSpec, number: int) -> Iterator[None]:
    """Whatever a layer raises at this stage comes from its row in the yaml."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rpartition("<locals>.")[2].rstrip(".")
        raise InputError(f"{spec.origin}, layer {number} ({spec.layers[number].module}): {cause}.") from error


def plan_layers(spec: ModelSpec) -> list[LayerPlan]:
    """Allocates nothing: parameters are counted on the meta device."""
    plans: list[LayerPlan] = []
    parameters = blocks = 0
    for number, layer in enumerate(spec.layers):
        widths = [plans[source].width if source >= 0 else spec.input_channels for source in layer.sources]
        with blaming(spec, number), torch.device("meta"):
            plans.append(plan_layer(spec, layer, widths))
            blocks += plans[-1].repeats
            if blocks > MAX_BLOCKS:
                raise ValueError(f"the model passes the limit of {MAX_BLOCKS:,} blocks. Lower the repeats")
            parameters += sum(parameter.numel() for parameter in plans[-1].build().parameters())
            if parameters > MAX_PARAMETERS:
                raise ValueError(f"the model passes the limit of {MAX_PARAMETERS:,} parameters. Narrow it")
    return plans


def plan_layer(spec: ModelSpec, layer: LayerSpec, widths: list[int]) -> LayerPlan:
    if layer.module == "Detect":
        return LayerPlan(DetectionHead, [[widths, spec.class_count, len(spec.anchors[0])]], 0)
    block = find_block(layer.module)
    if layer.module not in USER_BLOCKS and layer.takes_list != (layer.module == "Concat"):
        raise ValueError(f"'from' must be {'one layer' if layer.takes_list else 'a list, like [-1, 6]'}")
    repeats = scaled_repeats(spec, layer)
    inputs: Any = widths if layer.takes_list else widths[0]
    calls = []
    for _ in range(1 if block.takes_repeats else repeats):
        arguments = resolved_arguments(spec, layer)
        if block.widths == "both":
            outputs = scaled_width(spec, arguments)
            leading, arguments = [inputs, outputs], arguments[1:]
        else:
            outputs = block.output_width(inputs, *arguments) if block.output_width else widths[0]
            leading = [inputs] if block.widths == "input" else []
        if not 0 < outputs <= MAX_NUMBER:
            raise ValueError(f"it would have {outputs:,} channels; the limits are 1 and {MAX_NUMBER:,}")
        calls.append([*leading, *([repeats] if block.takes_repeats else []), *arguments])
        inputs = outputs
    return LayerPlan(block.factory, calls, outputs, repeats)


def resolved_arguments(spec: ModelSpec, layer: LayerSpec) -> list[Any]:
    named = {"nc": spec.class_count, "anchors": spec.flat_anchors()}
    arguments = [resolve_argument(value, named) for value in layer.arguments]
    check_arguments([value for value in arguments if not isinstance(value, nn.Module)], spec.origin)
    return arguments


def scaled_repeats(spec: ModelSpec, layer: LayerSpec) -> int:
    return max(round(layer.repeats * spec.depth_multiple), 1) if layer.repeats > 1 else 1


def scaled_width(spec: ModelSpec, arguments: list[Any]) -> int:
    if not arguments or isinstance(arguments[0], bool) or not isinstance(arguments[0], int | float):
        raise ValueError("the first argument must be the number of output channels")
    return spec.channel_multiple * math.ceil(arguments[0] * spec.width_multiple / spec.channel_multiple)


@torch.no_grad()
def probe_shapes(spec: ModelSpec, plans: list[LayerPlan], layers: nn.ModuleList) -> list[Shape]:
    """The output of each layer before the head, for a square image. The layers must be in eval mode."""
    shapes: list[Shape] = []
    image = (spec.input_channels, PROBE_SIDE, PROBE_SIDE)
    for number, layer in enumerate(spec.layers[:-1]):
        given = [shapes[source] if source >= 0 else image for source in layer.sources]
        with blaming(spec, number):
            shape = output_shape(layer, layers[number], given)
            if shape[0] != plans[number].width:
                raise ValueError(f"it gives {shape[0]} channels where {plans[number].width} are expected")
            if math.prod(shape) > MAX_VALUES_PER_PIXEL * PROBE_SIDE**2:
                raise ValueError(f"it passes the limit of {MAX_VALUES_PER_PIXEL:,} values an image pixel")
        shapes.append(shape)
    return shapes


def output_shape(layer: LayerSpec, module: nn.Module, given: list[Shape]) -> Shape:
    if layer.module == "Concat" and len({shape[1:] for shape in given}) > 1:
        sizes = [f"layer {source} is {h}×{w}" for source, (_, h, w) in zip(layer.sources, given, strict=True)]
        raise ValueError(f"sizes do not meet: at image size {PROBE_SIDE}, {', '.join(sizes)}. Check 'from'")
    # An empty batch has shapes and costs nothing, but a user's block may not expect one.
    inputs = [torch.zeros(int(layer.module in USER_BLOCKS), *shape) for shape in given]
    try:
        _, channels, height, width = module(inputs if layer.takes_list else inputs[0]).shape
    except RuntimeError as error:
        described = ", ".join(f"{c} channels of {h}×{w}" for c, h, w in given)
        raise ValueError(f"channels or sizes do not meet for its input, {described}: {error}") from error
    return channels, height, width


def level_strides(spec: ModelSpec, shapes: list[Shape]) -> tuple[int, ...]:
    strides = []
    with blaming(spec, len(shapes)):
        for source in spec.layers[-1].sources:
            _, height, width = shapes[source]
            if height != width or height < 2 or PROBE_SIDE % height:
                raise ValueError(
                    f"layer {source} is {height}×{width} at image size {PROBE_SIDE}, but a level's stride "
                    f"must be a power of two up to {PROBE_SIDE // 2}. Check the padding and strides before it"
                )
            strides.append(PROBE_SIDE // height)
    return tuple(strides)
