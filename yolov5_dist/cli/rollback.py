from typing import Any

from yolov5_dist.cli.terminal import Terminal
from yolov5_dist.pipeline.registry_settings import RollbackJob

SETTINGS = RollbackJob


def execute(settings: RollbackJob, terminal: Terminal) -> dict[str, Any]:
    from yolov5_dist.pipeline.champion import rollback

    result = rollback(settings)
    terminal.say(
        f"Version {result['previous']} is rolled back. "
        f"Version {result['model_version']} is models:/{settings.model_name}@champion again."
    )
    return result
