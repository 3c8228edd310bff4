"""The weights that a run starts from, and the images that they have already learned from."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from yolov5_dist.boxes import Integers
from yolov5_dist.model.releases import weights_path
from yolov5_dist.model.settings import ModelSettings
from yolov5_dist.progress import Progress
from yolov5_dist.storage import Location, locate
from yolov5_dist.tracking.registry import NoSuchVersionError, open_reference

DEFAULT_WEIGHTS = "yolov5s.pt"
# Lies beside weights. It marks every image that they or their ancestors trained on, for the gate to leave
# out.
TRAINED_ON = "trained-on.npy"


@dataclass(frozen=True)
class Start:
    path: Path
    reference: str  # with any alias resolved
    trained_on: Integers

    def facts(self) -> dict[str, Any]:
        return {"weights": self.reference, "sha256": file_hash(self.path)}


def weights_reference(settings: ModelSettings) -> str | None:
    """None trains from scratch."""
    return settings.weights or (None if settings.cfg else DEFAULT_WEIGHTS)


def find_start(
    reference: str | None, fallback: str | None, storage: Location, progress: Progress
) -> Start | None:
    if reference is None:
        return None
    if not reference.startswith("models:/"):
        path, written = weights_path(reference, progress), locate(reference)
        return Start(path, written.name, read_trained_on(written.parent))
    try:
        registry, version = open_reference(reference, storage)
    except NoSuchVersionError as error:
        if not fallback:
            raise NoSuchVersionError(f"{error} For a first `run`, also give --initial-weights.") from None
        progress.say(f"{reference} does not exist yet, so training starts from {locate(fallback).name}.")
        return find_start(fallback, None, storage, progress)
    path = registry.weights_path(version)
    return Start(path, str(version), read_trained_on(locate(path.parent)))


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def image_marks(hashes: list[str]) -> Integers:
    return np.array([int(text[:16], 16) for text in hashes], np.uint64)


def read_trained_on(folder: Location) -> Integers:
    file = folder / TRAINED_ON
    return np.load(io.BytesIO(file.read_bytes())) if file.is_file() else image_marks([])


def write_trained_on(folder: Location, hashes: list[str], start: Start | None) -> None:
    content = io.BytesIO()
    np.save(content, np.union1d(image_marks(hashes), start.trained_on if start else image_marks([])))
    (folder / TRAINED_ON).write_bytes(content.getvalue())
