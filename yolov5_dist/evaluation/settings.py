from dataclasses import dataclass

from yolov5_dist.settings import setting


@dataclass(frozen=True, kw_only=True)
class ScoringSettings:
    """Which detections are scored."""

    conf_thres: float = setting(0.001, help="Lowest score that is kept", aliases=("conf",), ge=0, le=1)
    iou_thres: float = setting(0.6, help="IoU above which NMS drops a box", aliases=("iou",), ge=0, le=1)
    max_det: int | None = setting(
        None,
        help="Most detections an image; by default 300, or twice the fullest image's boxes if that is more",
        ge=1,
        le=30_000,
    )
