from collections.abc import Mapping
from typing import Any

from yolov5_dist.cli.terminal import Terminal
from yolov5_dist.pipeline.submit_settings import SubmitJob, SubmitSettings
from yolov5_dist.settings import fields_of, parse

SETTINGS = SubmitJob


def build_settings(values: Mapping[str, Any]) -> tuple[SubmitSettings, dict[str, Any]]:
    own = fields_of(SubmitSettings)
    settings = parse(SubmitSettings, {name: value for name, value in values.items() if name in own})
    return settings, {name: value for name, value in values.items() if name not in own}


def execute(settings: tuple[SubmitSettings, dict[str, Any]], terminal: Terminal) -> dict[str, Any]:
    from yolov5_dist.pipeline.submit import submit

    return submit(*settings, terminal)
