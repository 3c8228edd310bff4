"""Every name that a model yaml may use, and what its text arguments mean."""

import ast
from typing import Any

from torch import nn

from yolov5_dist.errors import suggestion
from yolov5_dist.model import blocks, convolutions
from yolov5_dist.model.registry import USER_BLOCKS, Block

ACTIVATIONS = {
    f"nn.{kind.__name__}": kind
    for kind in (
        *(nn.SiLU, nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.PReLU, nn.ELU, nn.CELU, nn.SELU, nn.GELU, nn.Mish),
        *(nn.Hardswish, nn.Hardsigmoid, nn.Hardtanh, nn.Sigmoid, nn.Tanh, nn.Softplus, nn.Identity),
    )
}
WIDTH_KEEPING_LAYERS = (
    *(nn.Upsample, nn.UpsamplingNearest2d, nn.UpsamplingBilinear2d, nn.MaxPool2d, nn.AvgPool2d),
    *(nn.ZeroPad2d, nn.ConstantPad2d, nn.ReflectionPad2d, nn.ReplicationPad2d, nn.Dropout, nn.Dropout2d),
    *ACTIVATIONS.values(),
)

BUILT_IN_BLOCKS = {
    "Conv": Block(convolutions.ConvUnit),
    "DWConv": Block(convolutions.depthwise),
    "DWConvTranspose2d": Block(convolutions.depthwise_transposed),
    "Focus": Block(convolutions.Focus),
    "GhostConv": Block(convolutions.GhostConv),
    "MixConv2d": Block(convolutions.MixedKernels),
    "Bottleneck": Block(blocks.bottleneck),
    "CrossConv": Block(blocks.cross_conv),
    "GhostBottleneck": Block(blocks.GhostBottleneck),
    "SPP": Block(blocks.spp),
    "SPPF": Block(blocks.sppf),
    "BottleneckCSP": Block(blocks.BottleneckCSP, takes_repeats=True),
    "C3": Block(blocks.cross_stage_around(blocks.bottleneck_core), takes_repeats=True),
    "C3x": Block(blocks.cross_stage_around(blocks.cross_core), takes_repeats=True),
    "C3Ghost": Block(blocks.cross_stage_around(blocks.ghost_core), takes_repeats=True),
    "C3TR": Block(blocks.cross_stage_around(blocks.transformer_core), takes_repeats=True),
    "C3SPP": Block(blocks.cross_stage_spp),
    "Concat": Block(blocks.Concat, "none", output_width=lambda widths, *_: sum(widths)),
    "Contract": Block(blocks.SpaceToDepth, "none", output_width=lambda width, gain=2: width * gain**2),
    "Expand": Block(blocks.DepthToSpace, "none", output_width=lambda width, gain=2: width // gain**2),
    "nn.ConvTranspose2d": Block(nn.ConvTranspose2d),
    "nn.BatchNorm2d": Block(nn.BatchNorm2d, "input"),
} | {f"nn.{kind.__name__}": Block(kind, "none") for kind in WIDTH_KEEPING_LAYERS}


def find_block(name: str) -> Block:
    known = BUILT_IN_BLOCKS | USER_BLOCKS
    if name not in known:
        raise ValueError(
            f"unknown module.{suggestion(name, known)} For a block of your own, name its file with --blocks"
        )
    return known[name]


def make_activation(text: str) -> nn.Module:
    """From text like `nn.LeakyReLU(0.1)`, which is parsed and never run."""
    name = text.partition("(")[0].strip()
    if name not in ACTIVATIONS:
        raise ValueError(f"'{name}' is not allowed.{suggestion(name, ACTIVATIONS)} Use one of torch's nn.*")
    try:
        call = ast.parse(text.strip(), mode="eval").body
        if not isinstance(call, ast.Call):
            return ACTIVATIONS[name]()
        keywords = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
        activation: nn.Module = ACTIVATIONS[name](*map(ast.literal_eval, call.args), **keywords)
    except (SyntaxError, ValueError):
        raise ValueError(f"'{text}' must have only plain values, like nn.LeakyReLU(0.1)") from None
    return activation


def resolve_argument(value: Any, named: dict[str, Any]) -> Any:
    """Text is a value from `named`, an activation, a Python literal such as None, or else itself."""
    if not isinstance(value, str):
        return value
    if value in named:
        return named[value]
    if value.startswith("nn."):
        return make_activation(value)
    try:
        return ast.literal_eval(value)
    except (SyntaxError, ValueError):
        return value
