"""Fused parameter updates that can be skipped without asking the device whether to.

torch's optimiser classes import its compiler, which costs more than a second; their functions do not.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from yolov5_dist.model.network import Network
from yolov5_dist.model.precision import autocast_dtype
from yolov5_dist.training.muon import orthogonalised
from yolov5_dist.training.schedule import Rates, Schedule


@dataclass
class Slot:
    """A parameter and what the optimiser remembers of it."""

    name: str
    parameter: Tensor
    memory: dict[str, Tensor]


class Optimizer:
    def __init__(self, network: Network, schedule: Schedule) -> None:
        hyp = self.hyp = schedule.hyp
        self.decay = hyp.weight_decay * schedule.batch_size * schedule.accumulation / 64
        self.groups: dict[str, list[Slot]] = {"biases": [], "weights": [], "gains": [], "kernels": []}
        head = set(network.head.parameters())
        for name, parameter in network.named_parameters():
            if parameter.requires_grad:
                group = group_of(name, parameter, muon=hyp.optimizer == "Muon" and parameter not in head)
                uses_adam = hyp.optimizer != "SGD" and group != "kernels"
                self.groups[group].append(Slot(name, parameter, blank_memory(parameter, uses_adam)))

    def tensors(self) -> dict[str, Tensor]:
        slots = [slot for group in self.groups.values() for slot in group]
        return {f"{slot.name}/{key}": tensor for slot in slots for key, tensor in slot.memory.items()}

    @torch.no_grad()
    def step(self, rates: Rates, divisor: Tensor, skip: Tensor) -> None:
        """Gradients are divided by `divisor`. Nothing changes if `skip` is 1.0."""
        for group, members in self.groups.items():
            slots = [slot for slot in members if slot.parameter.grad is not None]
            if not slots:
                continue
            if group == "kernels":
                self.step_muon(slots, rates.weights, divisor, skip)
            else:
                rate = rates.biases if group == "biases" else rates.weights
                self.step_fused(slots, rate, rates.momentum, self.decay * (group == "weights"), divisor, skip)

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

    def step_muon(self, slots: list[Slot], rate: float, divisor: Tensor, skip: Tensor) -> None:
        keep, momentum, directions = 1 - skip, self.hyp.momentum, []
        intake = keep * (1 - momentum)
        for slot, gradient in zip(slots, gradients_of(slots), strict=True):
            gradient.div_(divisor).nan_to_num_(0, 0, 0)
            directions.append(gradient.lerp_(slot.memory["mean"].lerp_(gradient, intake), momentum))
        dtype = torch.bfloat16 if autocast_dtype(skip.device) == torch.bfloat16 else torch.float32
        for slot, update in zip(slots, orthogonalised(directions, dtype), strict=True):
            slot.parameter.addcmul_(update.add_(slot.parameter, alpha=self.decay), keep, value=-rate)


def group_of(name: str, parameter: nn.Parameter, *, muon: bool) -> str:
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
