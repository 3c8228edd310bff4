from pathlib import Path
from typing import Any

from yolov5_dist.cli.terminal import Terminal
from yolov5_dist.storage.settings import StorageSettings

SETTINGS = StorageSettings


def execute(settings: StorageSettings, terminal: Terminal) -> dict[str, Any]:
    from yolov5_dist.cli.run import print_outcome
    from yolov5_dist.pipeline.demo import demo

    result = demo(settings, terminal)
    print_outcome(terminal, result, settings.storage, str(Path(result["data"]) / "JPEGImages"))
    return result
