"""How many ranks to start, what each gets, and whether the cluster can hold them."""

import os
import re
from dataclasses import dataclass, replace

from yolov5_dist.cluster.connection import is_external
from yolov5_dist.cluster.settings import ClusterSettings
from yolov5_dist.errors import InputError


@dataclass(frozen=True)
class Node:
    cpus: float
    gpus: float
    count: int = 1


@dataclass(frozen=True)
class Request:
    """--ranks and --device, checked without a cluster."""

    ranks: tuple[int, int] | None
    gpu: bool | None


@dataclass(frozen=True, kw_only=True)
class Layout:
    fewest: int
    most: int
    gpu: bool
    cpus: int  # for each rank

    @property
    def bundle(self) -> dict[str, float]:
        return {name: amount for name, amount in (("CPU", self.cpus), ("GPU", int(self.gpu))) if amount}

    def within(self, limit: int) -> "Layout":
        return replace(self, fewest=min(self.fewest, limit), most=min(self.most, limit))

    def __str__(self) -> str:
        count = f"{self.fewest} to {self.most}" if self.fewest < self.most else str(self.most)
        return f"{count} {'GPU' if self.gpu else 'CPU'} rank{'s' * (self.most > 1)}"


def read_request(settings: ClusterSettings) -> Request:
    ranks = None if settings.ranks is None else read_ranks(settings.ranks)
    device = (settings.device or "").lower().replace(" ", "")
    if device in ("", "cpu", "cuda", "gpu"):
        return Request(ranks, device != "cpu" if device else None)
    if not re.fullmatch(r"(cuda:)?\d+(,\d+)*", device):
        raise InputError(f"--device {settings.device} is not cpu, cuda or a list of GPU numbers such as 0,1.")
    numbers = device.removeprefix("cuda:")
    if not is_external():
        # An embedded Ray offers the GPUs that this variable shows. On a cluster only their number counts.
        os.environ["CUDA_VISIBLE_DEVICES"] = numbers
    return Request(ranks or (numbers.count(",") + 1,) * 2, True)


def read_ranks(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*(?::\s*(\d+)\s*)?", text)
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise InputError(f"--ranks {text} is not N or MIN:MAX with 1 ≤ MIN ≤ MAX.")
    return int(match[1]), int(match[2] or match[1])


def lay_out(request: Request, present: list[Node], possible: list[Node], loaders: int) -> Layout:
    """`possible` is the cluster at its largest. Ray would wait for ever for resources that cannot exist."""
    gpu = any(node.gpus for node in possible) if request.gpu is None else request.gpu
    fewest, most = request.ranks or (max(places(present, gpu), 1) if gpu else 1,) * 2
    if places(possible, gpu) < fewest:
        kind = "GPU" if gpu else "CPU"
        raise InputError(
            f"Training needs {fewest} {kind}{'s' * (fewest > 1)}, one for each rank, but the "
            "cluster has at most "
            f"{places(possible, gpu)}. Lower --ranks{', use --device cpu' * gpu} or add nodes."
        )
    nodes = present if places(present, gpu) >= most else possible
    if gpu:
        cpus = min(loaders + 1, *(int(node.cpus // node.gpus) for node in nodes if node.gpus))
    else:
        shares = range(1, int(max(node.cpus for node in nodes)) + 1)
        cpus = max(share for share in shares if places(nodes, gpu, share) >= min(most, places(nodes, gpu)))
    return Layout(fewest=fewest, most=most, gpu=gpu, cpus=cpus)


def places(nodes: list[Node], gpu: bool, share: int = 1) -> int:
    return sum(int((node.gpus if gpu else node.cpus) // share) * node.count for node in nodes)
