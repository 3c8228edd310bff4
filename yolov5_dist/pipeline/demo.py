"""`demo`: a drawn dataset, taken to a registered model."""

from pathlib import Path
from typing import Any

from yolov5_dist.datasets.demo import draw_dataset
from yolov5_dist.errors import InputError
from yolov5_dist.pipeline.run import run
from yolov5_dist.pipeline.workflow import run_job
from yolov5_dist.progress import Progress
from yolov5_dist.storage import LocalLocation, locate
from yolov5_dist.storage.settings import StorageSettings

WORKFLOW = Path(__file__).parents[1] / "configs" / "demo.yaml"


def demo(settings: StorageSettings, progress: Progress) -> dict[str, Any]:
    storage = locate(settings.storage)
    if not isinstance(storage, LocalLocation):
        raise InputError("The demo draws its images in the storage. Give --storage a folder.")
    data = storage.path / "demo-data"
    draw_dataset(data)
    progress.say(f"Drew a small VOC dataset, with a few planted defects, in {data}")
    return run(run_job({"workflow": WORKFLOW, "data": data, "storage": storage.path}), progress) | {
        "data": str(data)
    }
