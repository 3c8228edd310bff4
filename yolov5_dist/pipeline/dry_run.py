"""`run --dry-run`: what a run would do, found by listing and looking up only."""

from typing import Any

from yolov5_dist.datasets.source import Survey
from yolov5_dist.datasets.store import SourceStore, find_version
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.pipeline.checks import check_settings
from yolov5_dist.pipeline.naming import (
    model_folder,
    model_name,
    pinned_dataset,
    run_identity,
    weights_identity,
)
from yolov5_dist.pipeline.prepare import fingerprint_of
from yolov5_dist.pipeline.settings import RunJob
from yolov5_dist.pipeline.start import weights_reference
from yolov5_dist.progress import Progress
from yolov5_dist.storage import Location, locate
from yolov5_dist.tracking.registry import NoSuchVersionError, Registry, existing_server, open_reference
from yolov5_dist.training.plan import RunFolder
from yolov5_dist.words import counted


def dry_run(job: RunJob, progress: Progress) -> dict[str, Any]:
    check_settings(job)
    storage, name = locate(job.storage), model_name(job)
    folder = model_folder(storage, name)
    dataset = pinned_dataset(job, folder) or current_version(job, storage, progress)
    try:
        registry = Registry(existing_server(storage), name)
    except NoSuchVersionError:
        registry = None
    identity = run_identity(job, name, dataset.id) if dataset else None
    version = registry.with_identity(identity) if registry and identity else None
    champion = registry.aliased() if registry else None

    if version and "status" in version.tags:
        action, text = "nothing", f"do nothing: these data and settings already gave {version}"
    elif version:
        action, text = "gate", f"put {version}, which is registered already, through the gate"
    elif identity and RunFolder(folder / identity).plan.is_file():
        action, text = "resume", f"resume {folder / identity}"
    else:
        action, text = (
            "train",
            f"train for {counted(job.epochs, 'epoch')} from {start_of(job, storage)}, and register '{name}'",
        )
    progress.say(f"Would {text}.")
    if action != "nothing":
        progress.say(
            "The gate would ask for an mAP50 of "
            f"{job.min_map50:g}{f', and compare with {champion}' if champion else ''}."
        )
    return {
        "status": "dry_run",
        "action": action,
        "model_name": name,
        "dataset_version": dataset and dataset.id,
    }


def current_version(job: RunJob, storage: Location, progress: Progress) -> DatasetVersion | None:
    """None if the source would have to be read."""
    if version := find_version(job.data, storage):
        return version
    survey, store = Survey(job, storage), SourceStore.of(job, storage)
    previous = store.previous()
    source = survey.source(store.verdicts())
    if previous and previous.fingerprint == fingerprint_of(survey):
        progress.say(f"The source is as it was for dataset version {previous.id}.")
        return previous
    progress.say(
        f"Would read {'what has changed of ' * bool(previous)}the {source.format.name} dataset {job.data}."
    )
    return None


def start_of(job: RunJob, storage: Location) -> str:
    reference = weights_reference(job)
    if reference is None or not reference.startswith("models:/"):
        weights_identity(reference)
        return reference or "scratch"
    try:
        return str(open_reference(reference, storage)[1])
    except NoSuchVersionError:
        if not job.initial_weights:
            raise
        return job.initial_weights
