from collections.abc import Mapping
from typing import Any

from yolov5_dist.cli.terminal import Terminal
from yolov5_dist.pipeline.settings import RunJob
from yolov5_dist.storage.settings import StorageSettings

SETTINGS = RunJob


def build_settings(values: Mapping[str, Any]) -> RunJob:
    from yolov5_dist.pipeline.workflow import run_job

    return run_job(values)


def execute(settings: RunJob, terminal: Terminal) -> dict[str, Any]:
    from yolov5_dist.pipeline.run import run

    result = run(settings, terminal)
    if not settings.dry_run:
        print_outcome(terminal, result, settings.storage)
    return result


def print_outcome(
    terminal: Terminal, result: Mapping[str, Any], storage: str, source: str = "IMAGES"
) -> None:
    from yolov5_dist.cli.tables import print_training_scores
    from yolov5_dist.reports.verdict import verdict_lines

    name, number, status = result["model_name"], result["model_version"], result["status"]
    if status == "busy":
        terminal.say(f"Busy: another run of '{name}' is under way, so this one did nothing.")
        return
    if "per_class" in result["metrics"]:
        print_training_scores(terminal, result["metrics"])
    if status == "unchanged":
        terminal.say(f"Unchanged: these data and settings already gave version {number} of '{name}'.")
    else:
        for line in verdict_lines(result["verdict"]) if result["verdict"] else ():
            terminal.say(line)
        fate = f"is now models:/{name}@champion" if status == "promoted" else f"of '{name}' is not promoted"
        terminal.say(f"{status.capitalize()}: version {number} {fate}.")
    terminal.say(f"Weights: {result['best']}")
    model = f"models:/{name}@champion" if status == "promoted" else f"models:/{name}/{number}"
    where = () if storage == StorageSettings().storage else ("--storage", storage)
    terminal.suggest("detect", "--weights", model, *where, "--source", source)
