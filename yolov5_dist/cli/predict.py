from typing import Any

from yolov5_dist.cli.terminal import Terminal
from yolov5_dist.pipeline.predict_settings import PredictJob

SETTINGS = PredictJob


def execute(settings: PredictJob, terminal: Terminal) -> dict[str, Any]:
    from yolov5_dist.pipeline.predict import predict

    result = predict(settings, terminal)
    terminal.say(
        f"{result['output']} has a row for each of {result['images']:,} images. "
        f"{result['predicted']:,} are new, {result['errors']:,} of them with an error."
    )
    return result
