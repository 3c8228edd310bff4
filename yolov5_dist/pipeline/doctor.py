"""`doctor`: whether this environment could carry out a run."""

import itertools
import platform
import secrets
from collections.abc import Callable
from importlib import metadata
from typing import Any

from yolov5_dist import __version__
from yolov5_dist.cluster import nodes
from yolov5_dist.cluster.connection import connected
from yolov5_dist.errors import InputError, UnavailableError
from yolov5_dist.pipeline.checks import check_cluster
from yolov5_dist.pipeline.doctor_settings import DoctorJob
from yolov5_dist.pipeline.settings import TrainingJob
from yolov5_dist.storage import locate
from yolov5_dist.tracking.server import connect, local_database
from yolov5_dist.words import counted

LIBRARIES = ("torch", "ray", "mlflow", "opencv-python-headless", "boto3")
Check = Callable[[DoctorJob], str]


class NothingToCheckError(Exception):
    """Its text says what the check needs."""


def doctor(job: DoctorJob) -> list[dict[str, Any]]:
    """A row a check. A failed one's detail holds the remedy."""
    checks: dict[str, Check] = {
        "versions": versions,
        "devices": devices,
        "source": source,
        "storage": storage,
        "tracking": tracking,
        "cluster": cluster,
    }
    return [{"check": name, **outcome(check, job)} for name, check in checks.items()]


def outcome(check: Check, job: DoctorJob) -> dict[str, Any]:
    try:
        ok, detail = True, check(job)
    except NothingToCheckError as reason:
        return {"ok": True, "skipped": True, "detail": str(reason)}
    except (InputError, UnavailableError) as error:
        ok, detail = False, str(error)
    except OSError as error:
        ok, detail = False, f"{error}. Check the path and its permissions."
    return {"ok": ok, "skipped": False, "detail": detail}


def versions(_: DoctorJob) -> str:
    try:
        libraries = ", ".join(f"{name} {metadata.version(name)}" for name in LIBRARIES)
    except metadata.PackageNotFoundError as error:
        raise InputError(f"{error.name} is not installed. Install this package again with pip.") from None
    return f"yolov5-dist {__version__}, Python {platform.python_version()}, {libraries}"


def devices(_: DoctorJob) -> str:
    import torch

    from yolov5_dist.model.precision import autocast_dtype, choose_device

    names = [torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())]
    dtype = str(autocast_dtype(choose_device(None)) or torch.float32).removeprefix("torch.")
    return f"{', '.join(names) or 'no GPU'} on this machine; it computes in {dtype}"


def source(job: DoctorJob) -> str:
    if not job.data:
        raise NothingToCheckError("Give --data or a workflow to check it.")
    location = locate(job.data)
    files = (
        [location]
        if location.is_file()
        else [location / entry.path for entry in itertools.islice(location.walk(), 1)]
    )
    if not files:
        raise InputError(f"{location} is missing or empty. Check --data.")
    files[0].read_bytes()
    return f"{location} can be read"


def storage(job: DoctorJob) -> str:
    location = locate(job.storage)
    marker = location / f".probe-{secrets.token_hex(6)}"
    marker.write_bytes(b"")
    marker.read_bytes()
    marker.delete()
    return f"{location} can be written"


def tracking(job: DoctorJob) -> str:
    database = local_database(locate(job.storage))
    if database and not database.exists():
        return f"{database} will be created"
    return f"{connect(locate(job.storage))} answers"


def cluster(job: DoctorJob) -> str:
    with connected() as joined:
        layout = check_cluster(TrainingJob(data="", storage=job.storage, ranks=job.ranks, device=job.device))
        present = nodes.present_nodes()
    cpus, gpus = sum(node.cpus for node in present), sum(node.gpus for node in present)
    where = "embedded" if joined.embedded else counted(len(present), "node")
    return f"{where}, {counted(int(cpus), 'CPU')}, {counted(int(gpus), 'GPU')}; training would use {layout}"
