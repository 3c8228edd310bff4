"""Joining the cluster that RAY_ADDRESS names, or starting a silent one inside this process."""

import functools
import logging
import os
import secrets
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

from yolov5_dist.cluster.settings import ClusterSettings
from yolov5_dist.environment import environment_defaults
from yolov5_dist.errors import InputError

# Ray reads some of these when it is imported, and hands them on to the processes that it starts.
EVERY_CLUSTER = {
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    "RAY_TRAIN_ENABLE_PRINT_PATCH": "0",
}
EMBEDDED_CLUSTER = {
    # Despite its name, this keeps Ray on loopback on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",
    # Workers run at a low priority by default, and then crawl beside any other busy program.
    "RAY_worker_niceness": "0",
    "RAY_enable_metrics_collection": "false",
}
# Only file names and summaries pass through the object store; Ray's default takes 30% of the memory.
OBJECT_STORE_BYTES = 512 * 2**20


@dataclass(frozen=True)
class Cluster:
    embedded: bool


@dataclass
class Session:
    wait_minutes: float  # for room on the cluster, at each stage
    cleanup: ExitStack = field(default_factory=ExitStack)
    folder: Path = field(default_factory=Path.cwd)
    cluster: Cluster | None = None


# Ray allows one connection a process, so this is process-wide too.
open_sessions: list[Session] = []


@contextmanager
def session(wait_minutes: float = ClusterSettings.wait_minutes) -> Iterator[Session]:
    """Keeps a connection that is made inside open until the end, so that several stages share it."""
    if open_sessions:
        yield open_sessions[0]
        return
    open_sessions.append(Session(wait_minutes))
    try:
        with open_sessions[0].cleanup:
            yield open_sessions[0]
    finally:
        open_sessions.clear()


@contextmanager
def connected() -> Iterator[Cluster]:
    """Enter this before importing Ray."""
    with session() as current:
        if current.cluster is None:
            current.cluster = connect(current.cleanup)
        yield current.cluster
        if not current.cluster.embedded:
            # A second node on this machine replaces a job's folder, and torch cannot load in a deleted one.
            with suppress(OSError):
                os.chdir(current.folder)


def is_external() -> bool:
    """Whether there is a cluster to join: RAY_ADDRESS names one, or the calling program has connected."""
    if open_sessions and open_sessions[0].cluster:
        return not open_sessions[0].cluster.embedded
    return caller_is_connected() or os.environ.get("RAY_ADDRESS", "") not in ("", "local")


def caller_is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def connect(cleanup: ExitStack) -> Cluster:
    if caller_is_connected():
        return Cluster(embedded=False)
    external = is_external()
    defaults = EVERY_CLUSTER if external else EVERY_CLUSTER | EMBEDDED_CLUSTER | {"RAY_AUTH_TOKEN": token()}
    cleanup.enter_context(environment_defaults(defaults))
    cleanup.enter_context(kept_signal_handlers())
    if external:
        check_address(os.environ["RAY_ADDRESS"])

    import ray

    cleanup.callback(ray.shutdown)
    if external:
        join(os.environ["RAY_ADDRESS"])
    else:
        start_embedded()
    return Cluster(embedded=not external)


@functools.cache
def token() -> str:
    """Without a token Ray writes one to the home folder. It keeps the first that a process gives it."""
    return secrets.token_hex(32)


@contextmanager
def kept_signal_handlers() -> Iterator[None]:
    """Ray replaces the handlers and never puts them back."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                signal.signal(number, handler or signal.SIG_DFL)


def start_embedded() -> None:
    import ray
    from ray._private import node, ray_constants

    # The API server asks cloud metadata addresses where it runs, and no setting stops that. The constant
    # is for programs that imported Ray before the environment was set.
    # The monitors serve an autoscaler and the forwarding of logs, and would add two seconds for nothing.
    unwanted: dict[str, Any] = dict.fromkeys(
        ("start_api_server", "start_monitor", "start_log_monitor"), lambda *_, **__: None
    )
    with (
        mock.patch.multiple(node.Node, **unwanted),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        ray.init(
            address="local",
            include_dashboard=False,
            object_store_memory=OBJECT_STORE_BYTES,
            logging_level=logging.ERROR,
            log_to_driver=False,
        )


def check_address(address: str) -> None:
    """Ray itself retries a dead address for minutes."""
    if "://" in address:
        raise InputError(
            f"RAY_ADDRESS is {address}, which only takes jobs. Send a workflow with `yolov5-dist submit`, "
            "or run on a node of the cluster with RAY_ADDRESS=auto."
        )
    if address == "auto":
        return
    try:
        parts = urlsplit(f"//{address}")
        socket.create_connection((parts.hostname, parts.port or 6379), timeout=10).close()
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Ray cluster answers at RAY_ADDRESS={address} ({error}). "
            "Correct the address, or unset it to run on this machine."
        ) from None


def join(address: str) -> None:
    import ray

    try:
        # Ray would go on trying a token that has been refused.
        with environment_defaults({"RAY_gcs_server_port_wait_time_s": "5"}):
            ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except ray.exceptions.AuthenticationError:
        raise InputError(
            f"The Ray cluster at {address} refused the token. Set RAY_AUTH_TOKEN to the cluster's."
        ) from None
    except ConnectionError as error:
        raise InputError(f"Cannot join the Ray cluster at RAY_ADDRESS={address}: {error}") from None
