"""This process's place among those that train together."""

from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

Value = TypeVar("Value")


@dataclass(frozen=True, kw_only=True)
class Ranks:
    """With a `count` above one, torch's default process group must be up. Alone, collectives do nothing."""

    device: torch.device
    rank: int = 0
    count: int = 1
    node: int = 0
    cores: int = 1  # for this rank
    cache_bytes: int = 2**32  # for this node

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def total(self, tensor: Tensor) -> Tensor:
        """Sums in place."""
        if self.count > 1:
            distributed.all_reduce(tensor)
        return tensor

    def copy_from_leader(self, tensor: Tensor) -> Tensor:
        if self.count > 1:
            distributed.broadcast(tensor, src=0)
        return tensor

    def gather(self, value: Value) -> list[Value]:
        """Every rank's value, in rank order. It is also a barrier."""
        if self.count == 1:
            return [value]
        values: list[Any] = [None] * self.count
        distributed.all_gather_object(values, value)
        return values

    def gather_on_node(self, value: Value) -> list[Value]:
        """The values of this node's ranks, in rank order. The ranks of all nodes must call it."""
        return [theirs for node, theirs in self.gather((self.node, value)) if node == self.node]

    def least_on_node(self, value: int) -> int:
        """Ranks measure what is free at different moments, and must agree on it."""
        return min(self.gather_on_node(value))
