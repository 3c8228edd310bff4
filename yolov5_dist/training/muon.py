"""Muon (Jordan et al., 2024): momentum whose singular values are all brought close to one."""

import math
from collections import Counter

import torch
from torch import Tensor

from yolov5_dist.model.precision import autocast_dtype

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
# Five are usual. Three learn as well here, and on a CPU the other two would take a twentieth of a step.
ITERATIONS = 3
# Gives an update the size of a typical Adam update, so that one learning rate serves both (Liu et al., 2025).
ADAM_SIZE = 0.2


class Muon:
    """Steps convolution kernels. They are handled as one vector, since a call costs more than its work."""

    def __init__(self, kernels: dict[str, Tensor], momentum: float, decay: float) -> None:
        self.names = sorted(kernels, key=lambda name: matrix_shape(kernels[name]))
        self.kernels = [kernels[name] for name in self.names]
        self.momentum, self.decay = momentum, decay
        self.shapes = Counter(map(matrix_shape, self.kernels))
        self.mean = torch.zeros_like(joined(self.kernels))
        self.dtype = torch.bfloat16 if autocast_dtype(self.mean.device) == torch.bfloat16 else torch.float32

    def tensors(self) -> dict[str, Tensor]:
        return {f"{name}/mean": mean for name, mean in zip(self.names, self.parted(self.mean), strict=True)}

    def step(self, rate: float, divisor: Tensor, skip: Tensor) -> None:
        keep = 1 - skip
        gradient = joined(
            [torch.zeros_like(kernel) if kernel.grad is None else kernel.grad for kernel in self.kernels]
        )
        gradient.div_(divisor).nan_to_num_(0, 0, 0)
        update = gradient.lerp_(self.mean.lerp_(gradient, keep * (1 - self.momentum)), self.momentum)
        stacks = update.split([count * math.prod(shape) for shape, count in self.shapes.items()])
        for stack, shape in zip(stacks, self.shapes, strict=True):
            matrices = stack.view(-1, *shape)
            matrices.copy_(newton_schulz(matrices, self.dtype)).mul_(keep * (ADAM_SIZE * max(shape) ** 0.5))
        torch._foreach_mul_(self.kernels, 1 - keep * (rate * self.decay))
        torch._foreach_add_(self.kernels, self.parted(update), alpha=-rate)

    def parted(self, vector: Tensor) -> list[Tensor]:
        """Undoes `joined`, as views."""
        parts = vector.split([kernel.numel() for kernel in self.kernels])
        return [
            part.view(len(kernel), *kernel.shape[2:], -1).permute(0, 3, 1, 2)
            for part, kernel in zip(parts, self.kernels, strict=True)
        ]


def matrix_shape(kernel: Tensor) -> tuple[int, int]:
    return len(kernel), kernel.numel() // len(kernel)


def joined(kernels: list[Tensor]) -> Tensor:
    """In channels-last order, which is how they lie already."""
    return torch.cat([kernel.detach().permute(0, 2, 3, 1).flatten() for kernel in kernels])


def newton_schulz(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return newton_schulz(matrices.mT, dtype).mT
    linear, cubic, quintic = NEWTON_SCHULZ
    matrices = (matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)).to(dtype)
    for _ in range(ITERATIONS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(
            gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear
        )
    return matrices
