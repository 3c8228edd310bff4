"""What a model and a run are called."""

import dataclasses
import hashlib
import json
import re
from typing import Any

from yolov5_dist.datasets.settings import SourceSettings
from yolov5_dist.datasets.store import find_version
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.errors import InputError
from yolov5_dist.model.registry import block_sources
from yolov5_dist.model.releases import RELEASES, weights_path
from yolov5_dist.model.spec import load_spec
from yolov5_dist.pipeline.settings import RunJob
from yolov5_dist.pipeline.start import file_hash, weights_reference
from yolov5_dist.settings import fields_of, narrow
from yolov5_dist.storage import Location, locate
from yolov5_dist.training.recipes import written_recipe
from yolov5_dist.training.settings import TrainSettings

# What is safe in a models:/ address and as a folder's name, on any system.
MODEL_NAME = re.compile(r"\w([\w .-]{0,98}\w)?")


def model_name(job: RunJob) -> str:
    if job.model_name:
        return job.model_name
    version = find_version(job.data, locate(job.storage))
    return source_name(version.source if version else job.data)


def source_name(data: str) -> str:
    source = locate(data)
    is_file = source.name.lower().endswith((".yaml", ".yml", ".data", ".json", ".xml", ".txt"))
    words = re.findall(r"\w[\w .-]*\w|\w", (source.parent if is_file else source).name[:100])
    return "-".join(words) or "model"


def model_folder(storage: Location, name: str) -> Location:
    if not MODEL_NAME.fullmatch(name):
        raise InputError(
            f"'{name}' cannot be a model's name. Give --model-name up to 100 letters, digits, "
            "spaces, '.', '-' or '_'."
        )
    return storage / "models" / name


def job_pin(job: RunJob, folder: Location) -> Location:
    """The file that names the dataset version with which the first attempt at a --job-id began."""
    key = ascii([job.job_id, narrow(job, SourceSettings)])
    return folder / "jobs" / hashlib.sha256(key.encode()).hexdigest()[:16]


def pinned_dataset(job: RunJob, folder: Location) -> DatasetVersion | None:
    pin = job_pin(job, folder)
    return DatasetVersion.open(locate(pin.read_bytes().decode())) if job.job_id and pin.is_file() else None


def run_identity(job: RunJob, name: str, dataset_version: str) -> str:
    """Files count by content, so that moving one changes nothing and editing one does.

    An alias counts as written: a run that moves the champion must not make the next night's look new.
    """
    recipe = written_recipe(job.hyp)
    facts = changed_values(narrow(job, TrainSettings)) | {
        "model_name": name,
        "dataset_version": dataset_version,
        "weights": weights_identity(weights_reference(job)),
        "initial_weights": weights_identity(job.initial_weights),
        "cfg": load_spec(job.cfg).as_document() if job.cfg else None,
        "hyp": changed_values(recipe) if recipe else "auto",
        "blocks": sorted(block_sources().values()),
    }
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def changed_values(settings: Any) -> dict[str, Any]:
    """Leaving out defaults keeps identities as they are when a release adds a setting."""
    fields = fields_of(settings)
    return {
        name: value for name, value in dataclasses.asdict(settings).items() if value != fields[name].default
    }


def weights_identity(reference: str | None) -> str | None:
    if reference is None or reference.startswith("models:/"):
        return reference
    release = f"{reference.removesuffix('.pt')}.pt"
    # A release never changes, so a night with nothing to do need not download it.
    return (
        release
        if release in RELEASES and not locate(reference).is_file()
        else file_hash(weights_path(reference))
    )
