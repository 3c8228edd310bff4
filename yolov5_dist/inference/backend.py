"""Running a model on a batch of letterboxed images."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from yolov5_dist.boxes import Floats
from yolov5_dist.errors import InputError
from yolov5_dist.images import Pixels
from yolov5_dist.inference.augment import augmented_rows
from yolov5_dist.inference.letterbox import Size, round_up
from yolov5_dist.model.network import Network
from yolov5_dist.model.precision import autocast_dtype

# A CPU is fastest while a batch's features stay in its cache; a GPU wants enough work to hide its launches.
BATCH_PIXELS_ON_CPU = 4 * 640 * 480
BATCH_PIXELS_ON_GPU = 32 * 640 * 640
MAX_BATCH = 64

RawObserver = Callable[[list[Tensor]], None]


class Backend(Protocol):
    imgsz: int
    size_multiple: int
    canvas: Size | None  # the only input size it takes, if there is one

    def batch_size(self, canvas: Size) -> int: ...

    def rows(self, canvases: Sequence[Pixels], threshold: float, observe: RawObserver | None) -> list[Floats]:
        """Each image's decoded rows. Those with objectness at or under `threshold` may be left out."""


class TorchBackend:
    canvas: Size | None = None

    def __init__(self, network: Network, imgsz: int, device: torch.device, half: bool, augment: bool) -> None:
        if network.spec.input_channels != 3:
            raise InputError(f"{network.spec.origin} has ch: {network.spec.input_channels}; images need 3.")
        self.imgsz, self.size_multiple = round_up(imgsz, network.size_multiple), network.size_multiple
        self.device, self.augment = device, augment
        self.dtype = number_format(device, half)
        self.network = network.fused().to(device)
        for module in self.network.modules():
            if isinstance(module, nn.Conv2d):  # cast once here, or autocast would on every call
                module.to(self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def batch_size(self, canvas: Size) -> int:
        budget = BATCH_PIXELS_ON_CPU if self.device.type == "cpu" else BATCH_PIXELS_ON_GPU
        return min(max(round(budget / (canvas[0] * canvas[1])), 1), MAX_BATCH)

    def input_tensor(self, canvases: Sequence[Pixels]) -> Tensor:
        """NCHW by shape and channels-last in memory, which is how the pixels lie already."""
        batch = torch.from_numpy(np.stack(canvases)).to(self.device).permute(0, 3, 1, 2)
        return batch.to(self.dtype).div_(255)

    def raw(self, images: Tensor) -> list[Tensor]:
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            levels: list[Tensor] = self.network(images)
        return levels

    @torch.no_grad()
    def rows(self, canvases: Sequence[Pixels], threshold: float, observe: RawObserver | None) -> list[Floats]:
        images = self.input_tensor(canvases)
        raw = self.raw(images)
        if observe:
            observe(raw)
        if self.augment:
            return list(augmented_rows(self.network, self.raw, images, raw).cpu().numpy())
        return [rows.cpu().numpy() for rows in self.network.head.decode_likely(raw, threshold)]


def number_format(device: torch.device, half: bool) -> torch.dtype:
    """float32 is the default because it gives the same boxes on every machine."""
    if not half:
        return torch.float32
    return autocast_dtype(device) or (torch.bfloat16 if device.type == "cpu" else torch.float16)
