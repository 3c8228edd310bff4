"""BatchNorm over all ranks. torch's own runs only on GPUs."""

from typing import Any

import torch
from torch import Tensor, distributed, nn


class SumOverRanks(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, tensor: Tensor) -> Tensor:
        total = tensor.clone()
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return SumOverRanks.forward(context, gradients[0])


class SharedBatchNorm(nn.BatchNorm2d):
    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return super().forward(input)
        values, axes = input.float(), (0, 2, 3)
        sums = SumOverRanks.apply(torch.cat([values.sum(axes), values.new_full((1,), values[:, 0].numel())]))
        count = sums[-1].detach()
        mean = sums[:-1] / count
        centred = values - mean[:, None, None]
        variance = SumOverRanks.apply(centred.square().sum(axes)) / count
        self.remember(mean.detach(), variance.detach() * count / (count - 1))
        gain = self.weight * (variance + self.eps).rsqrt()
        return torch.addcmul(self.bias[:, None, None], centred, gain[:, None, None]).to(input.dtype)

    def remember(self, mean: Tensor, variance: Tensor) -> None:
        assert self.running_mean is not None and self.running_var is not None and self.momentum is not None
        self.running_mean.lerp_(mean, self.momentum)
        self.running_var.lerp_(variance, self.momentum)


def share_batch_norm(network: nn.Module, device: torch.device) -> None:
    if device.type == "cuda":
        nn.SyncBatchNorm.convert_sync_batchnorm(network)
        return
    for module in network.modules():
        if type(module) is nn.BatchNorm2d:
            module.__class__ = SharedBatchNorm
