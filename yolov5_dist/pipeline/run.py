"""`run`: prepare, train, register and gate. Each stage is skipped if an earlier attempt finished it."""

import dataclasses
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from yolov5_dist.cluster.connection import session
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.outages import persistently
from yolov5_dist.pipeline.checks import check_cluster, check_settings
from yolov5_dist.pipeline.lease import Lease, try_lease
from yolov5_dist.pipeline.naming import job_pin, model_folder, model_name, pinned_dataset, run_identity
from yolov5_dist.pipeline.planning import make_plan, stored_plan
from yolov5_dist.pipeline.promotion import settle
from yolov5_dist.pipeline.registering import register
from yolov5_dist.pipeline.settings import RunJob
from yolov5_dist.pipeline.stages import checked_dataset
from yolov5_dist.pipeline.start import find_start, weights_reference
from yolov5_dist.pipeline.training import carry_out, open_log, stored_result
from yolov5_dist.pipeline.webhook import reporting
from yolov5_dist.progress import SILENT, Progress
from yolov5_dist.settings import narrow
from yolov5_dist.storage import Location, locate
from yolov5_dist.tracking.registry import Registry, Version
from yolov5_dist.tracking.server import connect
from yolov5_dist.training.plan import RunFolder
from yolov5_dist.training.settings import LoopSettings

TRAINING_KEYS = ("run_dir", "best", "last", "mlflow_run_id", "dataset_version", "metrics")


def run(job: RunJob, progress: Progress = SILENT) -> dict[str, Any]:
    if job.dry_run:
        from yolov5_dist.pipeline.dry_run import dry_run

        return dry_run(job, progress)
    result: dict[str, Any] = dict.fromkeys(("status", "model_name", "model_version", *TRAINING_KEYS))
    with reporting(job.webhook, result, progress):
        name = result["model_name"] = model_name(job)
        check_settings(job)
        with (
            try_lease(model_folder(locate(job.storage), name) / ".lease") as lease,
            session(job.wait_minutes),
        ):
            result |= run_stages(job, name, lease, progress) if lease else {"status": "busy"}
    return result


def run_stages(job: RunJob, name: str, lease: Lease, progress: Progress) -> dict[str, Any]:
    storage = locate(job.storage)
    with dataset_for_job(job, model_folder(storage, name), progress) as (dataset, images_read):
        identity, registry = run_identity(job, name, dataset.id), Registry(connect(storage), name)
        version, trained = registry.with_identity(identity), {}
        if version and "status" in version.tags:
            return described(version) | {"status": "unchanged", "images_read": images_read}
        if version is None:
            folder = RunFolder(model_folder(storage, name) / identity)
            trained = train_in(folder, job, dataset, registry, lease, progress)
            persistently(lambda: register(registry, identity, trained, job.onnx, lease, progress), progress)
        settled = persistently(lambda: settle(job, registry, identity, dataset, lease, progress), progress)
    return described(settled) | trained | {"status": settled.tags["status"], "images_read": images_read}


@contextmanager
def dataset_for_job(
    job: RunJob, folder: Location, progress: Progress
) -> Iterator[tuple[DatasetVersion, int]]:
    """A scheduler's retry must go on with its checkpoint, even if images have arrived meanwhile.

    The pin goes when the run ends well, so that a later job with the same id looks at the source again.
    """
    if not job.job_id:
        yield checked_dataset(job, progress)
        return
    pin, dataset, images_read = job_pin(job, folder), pinned_dataset(job, folder), 0
    if dataset is None:
        dataset, images_read = checked_dataset(job, progress)
        pin.write_bytes(str(dataset.location).encode())
    yield dataset, images_read
    pin.delete()


def train_in(
    folder: RunFolder,
    job: RunJob,
    dataset: DatasetVersion,
    registry: Registry,
    lease: Lease,
    progress: Progress,
) -> dict[str, Any]:
    """A stored plan wins, since it has pinned what an alias meant when the run began."""
    if plan := stored_plan(folder):
        if result := stored_result(folder):
            plan, _ = open_log(plan, registry.server, job.experiment or registry.name)
            return result | {"mlflow_run_id": plan.mlflow_run_id}
        plan, layout = dataclasses.replace(plan, loop=narrow(job, LoopSettings)), check_cluster(job)
    else:
        start = find_start(weights_reference(job), job.initial_weights, locate(job.storage), progress)
        layout = check_cluster(job)
        plan = make_plan(job, folder, dataset, start, layout, progress)
    plan, log = open_log(plan, registry.server, job.experiment or registry.name)
    return carry_out(plan, log, layout, progress, lease.check, later_modules=["torch"])


def described(version: Version) -> dict[str, Any]:
    tags = version.tags
    return {
        **{key: tags[key] for key in ("run_dir", "best", "last", "dataset_version")},
        "mlflow_run_id": version.run_id,
        "metrics": json.loads(tags["metrics"]),
        "model_version": version.number,
        "verdict": json.loads(tags["verdict"]) if "verdict" in tags else None,
    }
