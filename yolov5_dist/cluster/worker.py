"""One rank inside Ray Train: its process group, its watchdog and its reports."""

import faulthandler
import os
import secrets
import tempfile
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import psutil
import ray
import torch
from ray.train.collective import barrier, broadcast_from_rank_zero
from torch import distributed
from torch._C._distributed_c10d import FileStore, Store, TCPStore

from yolov5_dist.boxes import Labels
from yolov5_dist.cluster.nodes import is_draining
from yolov5_dist.cluster.task import PeerLostError, Task
from yolov5_dist.errors import UnavailableError
from yolov5_dist.images import Pixels
from yolov5_dist.model.registry import install_blocks
from yolov5_dist.reports.samples import samples_picture
from yolov5_dist.training.data import open_data
from yolov5_dist.training.loop import train
from yolov5_dist.training.observer import Observer, Row
from yolov5_dist.training.outcome import Outcome
from yolov5_dist.training.ranks import Ranks

REPORT_SECONDS = 0.5
NOTICE_POLL_SECONDS = 3
STANDARD_ERROR = 2


def train_as_rank(task: Task) -> Outcome | None:
    install_blocks(task.blocks)
    data = open_data(task.plan)
    ranks = join_ranks(task)
    try:
        return train(task.plan, data, ranks, Reporter(task, ranks.leads))
    except RuntimeError as error:
        if isinstance(error, distributed.DistError) or "gloo" in str(error).lower():
            raise PeerLostError(str(error)) from error
        raise
    finally:
        faulthandler.cancel_dump_traceback_later()


def join_ranks(task: Task) -> Ranks:
    context = ray.train.get_context()
    ranks = Ranks(
        device=assigned_gpu() if task.layout.gpu else torch.device("cpu"),
        rank=context.get_world_rank(),
        count=context.get_world_size(),
        node=context.get_node_rank(),
        cores=cores_for(task, context.get_local_world_size()),
        cache_bytes=free_memory() // 2,
    )
    if ranks.count > 1:
        # Nodes take their own time to copy the shards, and this barrier has no timeout.
        barrier()
        start_process_group(task, ranks)
    return ranks


def assigned_gpu() -> torch.device:
    number = os.environ["CUDA_VISIBLE_DEVICES"].split(",").index(str(ray.get_gpu_ids()[0]))
    torch.cuda.set_device(number)
    return torch.device("cuda", number)


def cores_for(task: Task, ranks_here: int) -> int:
    """Ray counts hardware threads. Loaders gain from them, but torch's own threads do not."""
    physical = (psutil.cpu_count(logical=False) or task.layout.cpus) // ranks_here
    return max(task.layout.cpus if task.layout.gpu else min(task.layout.cpus, physical), 1)


def free_memory() -> int:
    """Ray's figure heeds a container's limit, which the system's does not."""
    here = ray.get_runtime_context().get_node_id()
    offered = next(node["Resources"]["memory"] for node in ray.nodes() if node["NodeID"] == here)
    return int(min(offered, psutil.virtual_memory().available))


def start_process_group(task: Task, ranks: Ranks) -> None:
    address, timeout = ray.util.get_node_ip_address(), timedelta(minutes=task.plan.loop.stall_minutes)
    # Left alone, gloo goes by the host name, which may lead to loopback on a cluster or off it on a laptop.
    for interface, addresses in psutil.net_if_addrs().items():
        if any(entry.address == address for entry in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
            if task.embedded:
                os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)
    distributed.init_process_group(
        "nccl" if task.layout.gpu else "gloo",
        store=file_store(ranks) if task.embedded else network_store(ranks, address, timeout),
        rank=ranks.rank,
        world_size=ranks.count,
        timeout=timeout,
    )


def file_store(ranks: Ranks) -> Store:
    path = broadcast_from_rank_zero(str(Path(tempfile.gettempdir()) / f"yolov5-dist-{secrets.token_hex(8)}"))
    return FileStore(path, ranks.count)


def network_store(ranks: Ranks, address: str, timeout: timedelta) -> Store:
    if ranks.leads:
        store = TCPStore(address, 0, ranks.count, is_master=True, timeout=timeout, wait_for_workers=False)
        broadcast_from_rank_zero((address, store.port))
        return store
    host, port = broadcast_from_rank_zero(None)
    return TCPStore(host, port, ranks.count, timeout=timeout)


class Reporter(Observer):
    def __init__(self, task: Task, leads: bool) -> None:
        self.task, self.leads = task, leads
        self.notices: list[str] = []
        self.last_report = self.last_poll = 0.0
        self.was_draining = False
        self.arm_watchdog()

    def arm_watchdog(self) -> None:
        """Unless this is called again in time, the process logs where it hangs and ends, and Ray notices."""
        faulthandler.dump_traceback_later(
            self.task.plan.loop.stall_minutes * 60, exit=True, file=STANDARD_ERROR
        )

    def say(self, text: str) -> None:
        if self.leads:
            self.notices.append(text)
            self.task.channel.post("notices", self.notices)

    def advance(self, label: str, done: float, total: float, note: str = "") -> None:
        if time.monotonic() - self.last_report < REPORT_SECONDS:
            return
        self.last_report = time.monotonic()
        self.arm_watchdog()
        if self.leads:
            self.task.channel.post("bar", [label, done, total, note])
            if self.task.channel.get("stop"):
                raise UnavailableError("Training was told to stop.")

    def epochs_saved(self, history: list[Row]) -> None:
        self.task.channel.post("history", history)

    def saw_samples(self, number: int, images: Pixels, labels: Sequence[Labels], names: list[str]) -> None:
        picture = samples_picture(images, labels, names)
        (self.task.plan.folder.root / f"train_batch{number}.jpg").write_bytes(picture)

    def wants_checkpoint(self) -> bool:
        if self.task.embedded or time.monotonic() - self.last_poll < NOTICE_POLL_SECONDS:
            return False
        self.last_poll, before, self.was_draining = time.monotonic(), self.was_draining, is_draining()
        if self.was_draining and not before:
            self.say("A node is about to be taken away. Saving a checkpoint.")
        return self.was_draining and not before
