"""The commands as Python functions. Keywords are the flags; the result is what `--json` prints."""

import os
from typing import Any

from yolov5_dist.pipeline import prepare as preparing
from yolov5_dist.pipeline import run as running
from yolov5_dist.pipeline import train as training
from yolov5_dist.pipeline.prepare_settings import PrepareJob
from yolov5_dist.pipeline.settings import TrainJob
from yolov5_dist.pipeline.workflow import run_job
from yolov5_dist.progress import SILENT, Progress
from yolov5_dist.settings import parse

Address = str | os.PathLike[str]


def prepare(data: Address, *, progress: Progress = SILENT, **settings: Any) -> dict[str, Any]:
    return preparing.prepare(parse(PrepareJob, {"data": data} | settings), progress)


def train(data: Address = "", *, progress: Progress = SILENT, **settings: Any) -> dict[str, Any]:
    if settings.get("resume") is True:
        settings["resume"] = "latest"
    return training.train(parse(TrainJob, {"data": data} | settings), progress)


def run(workflow: Address | None = None, *, progress: Progress = SILENT, **settings: Any) -> dict[str, Any]:
    return running.run(run_job({"workflow": workflow} | settings), progress)
