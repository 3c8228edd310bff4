"""Pictures of what each layer sees."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from torch import Tensor

from yolov5_dist.images import Pixels
from yolov5_dist.inference.backend import TorchBackend
from yolov5_dist.inference.letterbox import Size, scaled_size
from yolov5_dist.model.profile import watching
from yolov5_dist.reports.drawing import contact_sheet

CHANNELS, COLUMNS, TILE_SIDE = 32, 8, 200


@torch.no_grad()
def feature_maps(backend: TorchBackend, canvas: Pixels) -> Iterator[tuple[str, Pixels]]:
    """For each layer before the head, a name and a sheet of its first channels."""
    network = backend.network
    outputs: list[Tensor] = []
    with watching(network.model[:-1], lambda _, __, output: outputs.append(output[0, :CHANNELS].clone())):
        backend.raw(backend.input_tensor([canvas]))
    size = scaled_size(canvas.shape[1::-1], TILE_SIDE / max(canvas.shape[:2]))
    for number, (layer, channels) in enumerate(zip(network.spec.layers, outputs, strict=False)):
        tiles = [heat_map(channel, size) for channel in channels.float().cpu()]
        yield f"layer{number:02}_{layer.module.removeprefix('nn.')}", contact_sheet(tiles, COLUMNS)


def heat_map(channel: Tensor, size: Size) -> Pixels:
    """Each channel is stretched over its own range, but for the extremes, which lie along its borders."""
    values = channel.contiguous().numpy()
    low, high = np.percentile(values, (0.5, 99.5))
    levels = (255 * ((values - low) / max(high - low, 1e-9)).clip(0, 1)).astype(np.uint8)
    method = cv2.INTER_AREA if levels.shape[1] > size[0] else cv2.INTER_NEAREST
    coloured = cv2.applyColorMap(cv2.resize(levels, size, interpolation=method), cv2.COLORMAP_VIRIDIS)
    return np.ascontiguousarray(coloured[..., ::-1])
