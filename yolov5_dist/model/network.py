"""The network that a spec describes."""

import copy
from typing import Self

from torch import Tensor, nn

from yolov5_dist.errors import InputError
from yolov5_dist.model.blocks import BottleneckCSP
from yolov5_dist.model.builder import PROBE_SIDE, level_strides, plan_layers, probe_shapes
from yolov5_dist.model.catalogue import make_activation
from yolov5_dist.model.convolutions import ConvUnit
from yolov5_dist.model.head import DetectionHead
from yolov5_dist.model.spec import ModelSpec


class Network(nn.Module):
    """Takes RGB images in 0..1, NCHW, with sides that are multiples of `size_multiple`."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        plans = plan_layers(spec)
        self.model = nn.ModuleList(plan.build() for plan in plans)
        self.apply(self.configure)

        shapes = probe_shapes(spec, plans, self.model.eval())
        self.train()
        self.strides = self.head.strides = level_strides(spec, shapes)
        # The backbone may go coarser than any level that detects.
        inner_strides = [PROBE_SIDE // side for _, side, _ in shapes if side > 1 and PROBE_SIDE % side == 0]
        self.size_multiple = max(32, *inner_strides)
        self.head.set_pixel_anchors(spec.anchors)
        self.head.add_priors()

        last_use = {source: number for number, layer in enumerate(spec.layers) for source in layer.sources}
        self.released_after = [
            [source for source, last in last_use.items() if last == number] for number in range(len(plans))
        ]

    def configure(self, module: nn.Module) -> None:
        if isinstance(module, nn.BatchNorm2d):
            module.eps, module.momentum = 1e-3, 0.03
        elif isinstance(module, ConvUnit) and module.follows_model_activation and self.spec.activation:
            module.act = self.named_activation("activation", self.spec.activation)
        elif isinstance(module, BottleneckCSP) and self.spec.csp_activation:
            module.act = self.named_activation("csp_activation", self.spec.csp_activation)

    def named_activation(self, key: str, text: str) -> nn.Module:
        try:
            return make_activation(text)
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"{self.spec.origin}, '{key}': {error}.") from None

    @property
    def head(self) -> DetectionHead:
        head = self.model[-1]
        assert isinstance(head, DetectionHead)
        return head

    def forward(self, images: Tensor) -> list[Tensor]:
        """Raw logits, (B, anchors, H, W, 5 + classes) a level, in training and in evaluation."""
        outputs = {-1: images}
        for number, (layer, module) in enumerate(zip(self.spec.layers[:-1], self.model, strict=False)):
            inputs = [outputs[source] for source in layer.sources]
            outputs[number] = module(inputs if layer.takes_list else inputs[0])
            for source in self.released_after[number]:
                del outputs[source]
        levels: list[Tensor] = self.head([outputs[source] for source in self.spec.layers[-1].sources])
        return levels

    def fused(self) -> Self:
        """A copy for inference, with batch normalisation folded into the convolutions."""
        fused = copy.deepcopy(self)
        for unit in [module for module in fused.modules() if isinstance(module, ConvUnit)]:
            unit.fuse()
        return fused.eval().requires_grad_(False)
