import pytest
import torch

from yolov5_dist.training.muon import ADAM_SIZE, Muon, newton_schulz

SHAPES = [(8, 4, 3, 3), (16, 8, 1, 1), (8, 36, 1, 1), (8, 4, 1, 3), (8, 4, 3, 3)]


@pytest.mark.parametrize("shape", [(32, 288), (128, 64)])
def test_singular_values_are_evened_out(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    uneven = left * torch.logspace(0, -1, min(shape)) @ right
    values = torch.linalg.svdvals(newton_schulz(uneven[None], torch.float32))
    assert 0.6 < values.min() < values.max() < 1.25


def test_kernels_stepped_together_move_as_each_would_alone():
    torch.manual_seed(0)
    kernels = {str(number): torch.randn(shape) for number, shape in enumerate(SHAPES)}
    for kernel in kernels.values():
        kernel.grad = torch.randn_like(kernel)
    expected = {}
    for name, kernel in kernels.items():
        matrix = kernel.grad.flatten(1)
        update = (
            newton_schulz(matrix[None], torch.float32).view_as(kernel) * ADAM_SIZE * max(matrix.shape) ** 0.5
        )
        expected[name] = kernel * (1 - 0.1 * 0.5) - 0.1 * update

    muon = Muon(kernels, momentum=0.9, decay=0.5)
    muon.dtype = torch.float32
    muon.step(0.1, torch.tensor(2.0), torch.tensor(0.0))
    for name, kernel in kernels.items():
        assert torch.allclose(kernel, expected[name], atol=1e-5)
        assert torch.allclose(muon.tensors()[f"{name}/mean"], kernel.grad / 20)
