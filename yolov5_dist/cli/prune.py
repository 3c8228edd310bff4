from typing import Any

from yolov5_dist.cli.terminal import Terminal
from yolov5_dist.pipeline.registry_settings import PruneJob
from yolov5_dist.words import counted

SETTINGS = PruneJob


def execute(settings: PruneJob, terminal: Terminal) -> dict[str, Any]:
    from yolov5_dist.pipeline.prune import prune

    result = prune(settings)
    for name, size in result["files"].items():
        terminal.say(f"{size / 1e6:>10.1f} MB  {name}")
    amount = f"{counted(len(result['files']), 'file')}, {result['bytes'] / 1e6:,.1f} MB"
    terminal.say(f"Deleted {amount}." if settings.yes else f"Would delete {amount}. Add --yes to do so.")
    return result
