"""The exponential moving average of the weights, which is what gets validated and kept."""

import copy
import math

import torch
from torch import Tensor

from yolov5_dist.model.network import Network
from yolov5_dist.training.ranks import Ranks

FULL_DECAY = 0.9999


class Average:
    def __init__(self, network: Network, ramp_steps: float) -> None:
        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        self.ramp_steps = ramp_steps
        self.sources, self.averages = floating_state(network), floating_state(self.network)

    def update(self, step: int) -> None:
        """`step` counts from 1."""
        decay = FULL_DECAY * (1 - math.exp(-step / self.ramp_steps))
        torch._foreach_lerp_(self.averages, self.sources, 1 - decay)

    def agree(self, ranks: Ranks) -> None:
        """Parameters are equal on all ranks already, but each has BatchNorm statistics of its own."""
        statistics = Statistics(self.network)
        statistics.assign(ranks.copy_from_leader(statistics.copy()))


class Statistics:
    """A network's floating-point buffers, handled as one vector."""

    def __init__(self, network: Network) -> None:
        self.buffers = [buffer.view(-1) for buffer in network.buffers() if buffer.is_floating_point()]
        self.lengths = [len(buffer) for buffer in self.buffers]

    def copy(self) -> Tensor:
        return torch.cat(self.buffers)

    def assign(self, vector: Tensor) -> None:
        torch._foreach_copy_(self.buffers, vector.split(self.lengths))


def floating_state(network: Network) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
