"""`export`: ONNX and torch.export files."""

from typing import Any

from yolov5_dist.cli.terminal import Terminal
from yolov5_dist.pipeline.export_settings import ExportJob

SETTINGS = ExportJob


def execute(job: ExportJob, terminal: Terminal) -> dict[str, Any]:
    from yolov5_dist.pipeline.export import export

    result = export(job, terminal)
    for file, check in zip(result["files"], result["checks"], strict=True):
        terminal.say(
            f"{file}: {check['bytes'] / 1e6:.1f} MB, within {check['box_error']:.2g} pixels and "
            f"{check['score_error']:.2g} in probability of the model"
        )
    return result
