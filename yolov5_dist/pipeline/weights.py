"""From any way of naming weights to a file on this machine."""

from pathlib import Path

from yolov5_dist.progress import SILENT, Progress
from yolov5_dist.storage import Location


def fetch_weights(reference: str, storage: Location, progress: Progress = SILENT) -> Path:
    """`storage` holds the registry unless MLFLOW_TRACKING_URI names another."""
    if reference.startswith("models:/"):
        from yolov5_dist.tracking.registry import open_reference

        registry, version = open_reference(reference, storage)
        return registry.weights_path(version)

    from yolov5_dist.model.releases import weights_path

    return weights_path(reference, progress)
