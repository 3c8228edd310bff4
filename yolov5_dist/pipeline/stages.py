"""The first stages, which `train` and `run` share."""

from yolov5_dist.cluster.connection import is_external
from yolov5_dist.datasets.settings import SourceSettings
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.model.releases import weights_path
from yolov5_dist.pipeline.checks import check_cluster
from yolov5_dist.pipeline.prepare import prepare_dataset
from yolov5_dist.pipeline.settings import TrainingJob
from yolov5_dist.progress import Progress
from yolov5_dist.settings import narrow
from yolov5_dist.storage import locate
from yolov5_dist.tracking.server import connect, local_database


def checked_dataset(job: TrainingJob, progress: Progress) -> tuple[DatasetVersion, int]:
    """The version and the number of images read. What would fail later fails before any is."""
    storage = locate(job.storage)
    if job.weights and not job.weights.startswith("models:/"):
        weights_path(job.weights, progress)
    if not local_database(storage):
        connect(storage)
    if is_external() or job.ranks or job.device:
        check_cluster(job)
    prepared = prepare_dataset(narrow(job, SourceSettings), storage, progress)
    return prepared.version, prepared.images_read
