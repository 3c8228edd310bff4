from dataclasses import dataclass

from yolov5_dist.inference.settings import SelectionSettings
from yolov5_dist.pipeline.loading_settings import DetectorJob
from yolov5_dist.settings import setting


@dataclass(frozen=True, kw_only=True)
class DetectJob(DetectorJob, SelectionSettings):
    source: tuple[str, ...] = setting(
        help="Images, videos, folders, patterns, .txt lists, s3:// prefixes, URLs or a camera's number"
    )
    save_crop: bool = setting(False, help="Write each detection to crops/<class>/")
    nosave: bool = setting(False, help="Do not write annotated images and videos")
    visualize: bool = setting(False, help="Write each layer's feature maps; of a video, for its first frame")
    vid_stride: int = setting(1, help="Use every Nth frame of a video", ge=1)
    line_thickness: int | None = setting(None, help="Of boxes; by default it suits the image", ge=1, le=100)
    hide_labels: bool = setting(False, help="Draw boxes without captions")
    hide_conf: bool = setting(False, help="Leave the score out of captions")
