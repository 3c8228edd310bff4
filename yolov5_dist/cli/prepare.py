"""yolov5-dist prepare"""

from typing import Any

from yolov5_dist.cli.terminal import Terminal
from yolov5_dist.pipeline.prepare_settings import PrepareJob

SETTINGS = PrepareJob


def execute(job: PrepareJob, terminal: Terminal) -> dict[str, Any]:
    from yolov5_dist.datasets.choice import quoted
    from yolov5_dist.pipeline.prepare import prepare

    result = prepare(job, terminal)
    whose = "fitted to the data" if result["anchors_replaced"] else "the model's own"
    terminal.say(
        f"Anchors: {whose}, best possible recall {result['best_possible_recall']:.3f} at {job.imgsz}"
    )
    terminal.say(f"Report: {result['report']}")
    if "export" in result:
        terminal.say(f"YOLO copy: {result['export']}")
    storage = "" if job.storage == PrepareJob.storage else f" --storage {quoted(job.storage)}"
    terminal.say(f"Next: yolov5-dist train --data {result['version']}{storage}")
    return result
