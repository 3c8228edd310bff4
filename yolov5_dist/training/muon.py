"""Muon (Jordan et al., 2024): momentum whose singular values are all brought close to one."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5
# Gives an update the size of a typical Adam update, so that one learning rate serves both (Liu et al., 2025).
ADAM_SIZE = 0.2


def orthogonalised(updates: Sequence[Tensor], dtype: torch.dtype) -> list[Tensor]:
    """Takes convolution kernels. Those of one shape are done together."""
    alike = defaultdict(list)
    for number, update in enumerate(updates):
        alike[update.shape].append(number)
    results = list(updates)
    for numbers in alike.values():
        kernels = torch.stack([updates[number].permute(0, 2, 3, 1) for number in numbers])
        matrices = kernels.flatten(2)
        matrices = newton_schulz(matrices, dtype).float() * (ADAM_SIZE * max(matrices.shape[1:]) ** 0.5)
        for number, kernel in zip(numbers, matrices.reshape(kernels.shape), strict=True):
            results[number] = kernel.permute(0, 3, 1, 2)
    return results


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
