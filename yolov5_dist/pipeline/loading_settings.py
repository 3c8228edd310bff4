"""What `val`, `detect` and `export` have in common."""

from dataclasses import dataclass

from yolov5_dist.inference.settings import DetectorSettings, WeightsSettings
from yolov5_dist.pipeline.outputs import OutputSettings
from yolov5_dist.settings import setting


@dataclass(frozen=True, kw_only=True)
class WeightsJob(OutputSettings, WeightsSettings):
    pass


@dataclass(frozen=True, kw_only=True)
class DetectorJob(WeightsJob, DetectorSettings):
    save_txt: bool = setting(False, help="Write detections to labels/<stem>.txt in YOLO's format")
    save_conf: bool = setting(False, help="Write label files with the score as a sixth column")
