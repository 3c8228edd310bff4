"""Fused parameter updates that can be skipped without asking the device whether to.

torch's optimiser classes import its compiler, which costs more than a second; their functions do not.
"""

from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from yolov5_dist.model.network import Network
from yolov5_dist.training.muon import Muon
from yolov5_dist.training.schedule import Rates, Schedule


@dataclass
class Slot:
    """A parameter and what the optimiser remembers of it."""

    name: str
    parameter: Tensor
    memory: dict[str, Tensor]


class Optimizer:
    """Parameters are grouped by their kind, and by the factor on their learning rate."""

    def __init__(self, network: Network, schedule: Schedule) -> None:
        hyp = self.hyp = schedule.hyp
        self.decay = hyp.weight_decay * schedule.batch_size * schedule.accumulation / 64
        self.groups: dict[tuple[str, float], list[Slot]] = defaultdict(list)
        kernels: dict[str, Tensor] = {}
        head = set(network.head.parameters())
        for name, parameter in network.named_parameters():
            if not parameter.requires_grad:
                continue
            kind = kind_of(name, parameter, muon=hyp.optimizer == "Muon" and parameter not in head)
            if kind == "kernels":
                kernels[name] = parameter
            else:
                slot = Slot(name, parameter, blank_memory(parameter, uses_adam=hyp.optimizer != "SGD"))
                self.groups[kind, hyp.head_lr if parameter in head else 1.0].append(slot)
        self.muon = Muon(kernels, hyp.momentum, self.decay) if kernels else None

    def tensors(self) -> dict[str, Tensor]:
        slots = [slot for group in self.groups.values() for slot in group]
        tensors = {f"{slot.name}/{key}": tensor for slot in slots for key, tensor in slot.memory.items()}
        return tensors | (self.muon.tensors() if self.muon else {})

    @torch.no_grad()
    def step(self, rates: Rates, divisor: Tensor, skip: Tensor) -> None:
        """Gradients are divided by `divisor`. Nothing changes if `skip` is 1.0."""
        for (kind, factor), members in self.groups.items():
            if slots := [slot for slot in members if slot.parameter.grad is not None]:
                rate = factor * (rates.biases if kind == "biases" else rates.weights)
                self.step_fused(slots, rate, rates.momentum, self.decay * (kind == "weights"), divisor, skip)
        if self.muon:
            self.muon.step(rates.weights, divisor, skip)

    def step_fused(
        self, slots: list[Slot], rate: float, momentum: float, decay: float, divisor: Tensor, skip: Tensor
    ) -> None:
        parameters, gradients = [slot.parameter for slot in slots], gradients_of(slots)
        means, *others = ([slot.memory[key] for slot in slots] for key in slots[0].memory)
        if self.hyp.optimizer == "SGD":
            sgd(
                parameters, gradients, list(means), fused=True, grad_scale=divisor, found_inf=skip, lr=rate,
                weight_decay=decay, momentum=momentum, dampening=0, nesterov=True, maximize=False,
            )  # fmt: skip
        else:
            adam(
                parameters, gradients, means, others[0], [], others[1], fused=True, grad_scale=divisor,
                found_inf=skip, lr=rate, weight_decay=decay, beta1=self.hyp.momentum, beta2=0.999, eps=1e-8,
                decoupled_weight_decay=self.hyp.optimizer != "Adam", amsgrad=False, maximize=False,
            )  # fmt: skip


def kind_of(name: str, parameter: nn.Parameter, *, muon: bool) -> str:
    if name.endswith("bias"):
        return "biases"
    if parameter.ndim == 1:
        return "gains"
    # A depthwise kernel is a set of separate filters, not a matrix.
    return "kernels" if muon and parameter.ndim == 4 and parameter.shape[1] > 1 else "weights"


def blank_memory(parameter: Tensor, uses_adam: bool) -> dict[str, Tensor]:
    memory = {"mean": torch.zeros_like(parameter)}
    if uses_adam:
        memory |= {"square": torch.zeros_like(parameter), "steps": parameter.new_zeros(())}
    return memory


def gradients_of(slots: list[Slot]) -> list[Tensor]:
    return [slot.parameter.grad for slot in slots if slot.parameter.grad is not None]
