from dataclasses import dataclass
from typing import Literal

from yolov5_dist.datasets.settings import SourceSettings
from yolov5_dist.evaluation.settings import ScoringSettings
from yolov5_dist.pipeline.loading_settings import DetectorJob
from yolov5_dist.settings import setting


@dataclass(frozen=True, kw_only=True)
class ValJob(DetectorJob, ScoringSettings, SourceSettings):
    task: Literal["val", "test", "train", "all"] = setting("val", help="The split to score")
    single_cls: bool = setting(False, help="Score all classes as one")
    save_json: bool = setting(False, help="Write predictions.json and labels.json in COCO's format")
    noplots: bool = setting(False, help="Do not write plots and pictures")
    verbose: bool = setting(False, help="List every class, also when there are over 100")
