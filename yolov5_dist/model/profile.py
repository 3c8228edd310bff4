"""What each layer of a network holds and costs."""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from yolov5_dist.model.network import Network
from yolov5_dist.model.registry import USER_BLOCKS

WARM_UP_PASSES, TIMED_PASSES = 2, 7


@contextmanager
def watching(modules: Iterable[nn.Module], hook: Callable[[nn.Module, Any, Any], None]) -> Iterator[None]:
    """Calls `hook(module, inputs, output)` after each of the modules has run."""
    with ExitStack() as stack:
        for module in modules:
            stack.enter_context(module.register_forward_hook(hook))
        yield


def parameter_count(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


@torch.no_grad()
def layer_costs(network: Network, side: int) -> list[tuple[tuple[int, ...], float]]:
    """Each layer's output shape (empty for the head) and GFLOPs on one square image, in eval mode."""
    costs: list[tuple[tuple[int, ...], float]] = []
    steps: list[int] = []

    def close_layer(_: nn.Module, __: Any, output: Any) -> None:
        costs.append((tuple(output.shape[1:]) if isinstance(output, Tensor) else (), 2 * sum(steps) / 1e9))
        steps.clear()

    # An empty batch has shapes and costs nothing, but a user's block may not expect one.
    batch = int(any(layer.module in USER_BLOCKS for layer in network.spec.layers))
    with (
        watching(network.modules(), lambda *call: steps.append(multiply_adds(*call))),
        watching(network.model, close_layer),
    ):
        network(torch.zeros(batch, network.spec.input_channels, side, side))
    return costs


def multiply_adds(module: nn.Module, inputs: tuple[Any, ...], output: Any) -> int:
    """For one image. Activations, pooling and sums are not counted."""
    if isinstance(module, nn.Conv2d):
        return module.weight.numel() * int(math.prod(output.shape[2:]))
    if isinstance(module, nn.ConvTranspose2d):
        return module.weight.numel() * int(math.prod(inputs[0].shape[2:]))
    if isinstance(module, nn.BatchNorm2d):
        return int(math.prod(output.shape[1:]))
    if isinstance(module, nn.Linear):
        return module.weight.numel() * math.prod(max(side, 1) for side in output.shape[:-1])
    if isinstance(module, nn.MultiheadAttention):
        tokens = math.prod(max(side, 1) for side in inputs[0].shape[:-1])
        return int(tokens * module.embed_dim * (4 * module.embed_dim + 2 * tokens))
    return 0


@torch.no_grad()
def layer_milliseconds(network: Network, run: Callable[[], object], device: torch.device) -> list[float]:
    """Each layer's median time, where `run` makes one forward pass."""
    marks: list[float] = []

    def mark(*_: Any) -> None:
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        marks.append(1000 * time.perf_counter())

    passes = []
    with watching(network.model, mark):
        for _ in range(WARM_UP_PASSES + TIMED_PASSES):
            marks.clear()
            mark()
            run()
            passes.append([after - before for before, after in itertools.pairwise(marks)])
    return [statistics.median(times) for times in zip(*passes[WARM_UP_PASSES:], strict=True)]
