"""What the connected cluster has, and running a function on its nodes."""

import secrets
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from yolov5_dist.cluster.connection import connected, session
from yolov5_dist.cluster.resources import Layout, Node
from yolov5_dist.errors import InputError, UnavailableError
from yolov5_dist.progress import Progress
from yolov5_dist.storage import LocalLocation, Location

Result = TypeVar("Result")


def alive() -> list[dict[str, Any]]:
    import ray

    return [node for node in ray.nodes() if node["Alive"]]


def present_nodes() -> list[Node]:
    return [Node(node["Resources"].get("CPU", 0), node["Resources"].get("GPU", 0)) for node in alive()]


def possible_nodes() -> list[Node]:
    """The cluster at the largest size that its autoscaler allows."""
    from ray._private.state import state

    config = state.get_cluster_config()
    groups = [
        Node(
            group.resources.get("CPU", 0),
            group.resources.get("GPU", 0),
            sys.maxsize if group.max_count < 0 else group.max_count,
        )
        for group in (config.node_group_configs if config else [])
        if group.max_count
    ]
    return groups if any(group.cpus for group in groups) else present_nodes()


def has_several_nodes() -> bool:
    return len(alive()) > 1 or sum(node.count for node in possible_nodes()) > 1


def on_every_node(function: Callable[..., Result], *arguments: Any) -> dict[str, Result]:
    """Results by the nodes' addresses."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    task, nodes = ray.remote(num_cpus=0)(function), alive()
    pending = [
        task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)).remote(
            *arguments
        )
        for node in nodes
    ]
    names = [f"{node['NodeManagerAddress']} ({node['NodeID'][:8]})" for node in nodes]
    return dict(zip(names, ray.get(pending), strict=True))


def check_visible(setting: str, file: Location) -> None:
    """Every node must see the file, which is where `setting` put it."""
    with connected() as cluster:
        if cluster.embedded or not isinstance(file, LocalLocation) or not has_several_nodes():
            return
        if blind := [node for node, seen in on_every_node(is_visible, file).items() if not seen]:
            raise InputError(
                f"{file.parent} is not visible on the node {blind[0]}. On several nodes, "
                f"{setting} must be an "
                "s3:// prefix or a folder that all of them mount at the same path."
            )


def check_shared(setting: str, folder: Location) -> None:
    """Every node must see what this process writes there; a folder of the same name is not enough."""
    if isinstance(folder, LocalLocation):
        (marker := folder / f".probe-{secrets.token_hex(6)}").write_bytes(b"")
        try:
            check_visible(setting, marker)
        finally:
            marker.delete()


def is_visible(marker: Location) -> bool:
    return marker.is_file()


def on_a_worker(layout: Layout, function: Callable[..., Result], *arguments: Any) -> Result:
    """Runs where a rank would, since the head node is usually small and has no GPU."""
    import ray

    task = ray.remote(num_cpus=layout.cpus, num_gpus=int(layout.gpu))(function)
    try:
        result: Result = ray.get(task.remote(*arguments))
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    return result


def wait_for_room(layout: Layout, progress: Progress) -> None:
    """A pending placement group is what tells an autoscaler to add nodes."""
    with connected() as cluster, session() as current:
        if cluster.embedded:
            return
        minutes = current.wait_minutes
    from ray.util import placement_group, remove_placement_group

    group = placement_group([layout.bundle] * layout.fewest)
    try:
        if group.wait(5):
            return
        progress.say(f"Waiting up to {minutes:g} minutes for room for {layout}.")
        if not group.wait(max(minutes * 60, 1)):
            raise UnavailableError(
                f"The cluster had no room for {layout} within {minutes:g} minutes. "
                "Free or add nodes, or raise --wait-minutes."
            )
    finally:
        remove_placement_group(group)


def is_draining() -> bool:
    """Whether a node has been given notice, as a spot machine is before it is taken away."""
    from ray._private.state import state

    return bool(state.get_draining_nodes())
