from dataclasses import dataclass

from yolov5_dist.pipeline.settings import RunJob
from yolov5_dist.settings import setting


@dataclass(frozen=True, kw_only=True)
class SubmitSettings:
    address: str | None = setting(
        None,
        help="The cluster's Jobs API; RAY_API_SERVER_ADDRESS, RAY_ADDRESS or http://127.0.0.1:8265 "
        "unless given",
    )
    env: dict[str, str] = setting({}, help="Variables for the job, such as MLFLOW_TRACKING_URI; no secrets")
    detach: bool = setting(False, help="Return once the job is sent")
    attach: str | None = setting(None, help="Follow the job with this id instead of sending one")
    stop: str | None = setting(None, help="Stop the job with this id instead of sending one")


@dataclass(frozen=True, kw_only=True)
class SubmitJob(RunJob, SubmitSettings):
    """The flags of `submit`: its own, and those of `run`."""
