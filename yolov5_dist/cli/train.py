from typing import Any

from yolov5_dist.cli.terminal import Terminal
from yolov5_dist.pipeline.settings import TrainJob

SETTINGS = TrainJob


def execute(settings: TrainJob, terminal: Terminal) -> dict[str, Any]:
    from yolov5_dist.cli.tables import print_training_scores
    from yolov5_dist.pipeline.train import train

    result = train(settings, terminal)
    print_training_scores(terminal, result["metrics"])
    terminal.say(f"Weights: {result['best']}")
    terminal.suggest("detect", "--weights", result["best"], "--source", "IMAGES")
    return result
