from typing import Any

from yolov5_dist.cli.terminal import Terminal
from yolov5_dist.pipeline.predict_settings import PredictJob
from yolov5_dist.words import counted

SETTINGS = PredictJob


def execute(settings: PredictJob, terminal: Terminal) -> dict[str, Any]:
    from yolov5_dist.pipeline.predict import predict

    result = predict(settings, terminal)
    terminal.say(
        f"{result['output']} has a row for each image, {result['images']:,} in all. "
        f"This run added {counted(result['predicted'], 'row')}, {result['errors']:,} with an error."
    )
    return result
