"""What the driver hands to each Ray Train worker."""

from dataclasses import dataclass

from yolov5_dist.cluster.channel import Channel
from yolov5_dist.cluster.resources import Layout
from yolov5_dist.training.plan import Plan


@dataclass(frozen=True)
class Task:
    plan: Plan
    layout: Layout
    blocks: dict[str, str]  # the source of the user's own blocks
    channel: Channel
    embedded: bool


class PeerLostError(Exception):
    """A collective failed because another rank has gone, which is no fault of this one."""
