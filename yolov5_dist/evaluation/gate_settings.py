from dataclasses import dataclass

from yolov5_dist.settings import setting


@dataclass(frozen=True, kw_only=True)
class GateSettings:
    min_map50: float = setting(0.1, help="Lowest mAP50 on the holdout that may be promoted", ge=0, le=1)
    min_map50_95: float = setting(0.0, help="Lowest mAP50-95 on the holdout that may be promoted", ge=0, le=1)
    margin: float = setting(0.02, help="The loss of mAP50-95 that the evidence must rule out", ge=0, le=1)
