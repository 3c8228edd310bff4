"""What can be found wrong with a job before any work is done."""

import dataclasses

from yolov5_dist.cluster import nodes
from yolov5_dist.cluster.connection import connected
from yolov5_dist.cluster.resources import Layout, lay_out, places, read_request
from yolov5_dist.errors import InputError
from yolov5_dist.model.registry import load_blocks
from yolov5_dist.model.spec import load_spec
from yolov5_dist.pipeline.settings import TrainingJob
from yolov5_dist.storage import Location, locate
from yolov5_dist.tracking.server import is_shared, tracking_uri
from yolov5_dist.training.recipes import written_recipe

UNSUPPORTED = {
    "evolve": "--hyp auto suits the recipe to the data; to search further, run with several --hyp files",
    "image_weights": "class_balance in a --hyp file gives rare classes more weight, and --hyp auto sets it",
    "quad": "use a larger --imgsz or --multi-scale",
}


def check_settings(job: TrainingJob) -> None:
    """Needs no cluster."""
    for name, instead in UNSUPPORTED.items():
        if getattr(job, name):
            raise InputError(f"--{name.replace('_', '-')} is not supported: {instead}.")
    check_batch(job.batch_size, (read_request(job).ranks or (1, 1))[0])
    tracking_uri(locate(job.storage))
    written_recipe(job.hyp)
    load_blocks(job.blocks)
    if job.cfg:
        load_spec(job.cfg)


def check_batch(batch_size: int | None, ranks: int) -> None:
    if batch_size is not None and batch_size < ranks:
        raise InputError(f"A batch of {batch_size} cannot be shared among {ranks} ranks. Lower --ranks.")


def check_cluster(job: TrainingJob) -> Layout:
    """Connects, and finds out how the job fits."""
    with connected() as cluster:
        present = nodes.present_nodes()
        layout = lay_out(
            read_request(job), present, present if cluster.embedded else nodes.possible_nodes(), job.workers
        )
        if cluster.embedded:
            # It neither grows nor shrinks.
            count = min(layout.most, places(present, layout.gpu))
            return dataclasses.replace(layout, fewest=count, most=count)
        if nodes.has_several_nodes():
            check_sharing(locate(job.storage))
    return layout


def check_sharing(storage: Location) -> None:
    if not is_shared(tracking_uri(storage)):
        raise InputError("A cluster of several nodes needs a tracking server. Set MLFLOW_TRACKING_URI.")
    nodes.check_shared("--storage", storage)
