from typing import Any

from yolov5_dist.cli.terminal import Terminal
from yolov5_dist.pipeline.registry_settings import PromoteJob

SETTINGS = PromoteJob


def execute(settings: PromoteJob, terminal: Terminal) -> dict[str, Any]:
    from yolov5_dist.pipeline.champion import promote

    result = promote(settings)
    terminal.say(f"Version {result['model_version']} is models:/{settings.model_name}@champion.")
    return result
