from dataclasses import dataclass

from yolov5_dist.cluster.settings import ClusterSettings
from yolov5_dist.settings import setting
from yolov5_dist.storage.settings import StorageSettings


@dataclass(frozen=True, kw_only=True)
class PredictJob(ClusterSettings, StorageSettings):
    weights: str = setting(help="A file, a release by name, s3:// or models:/", is_path=True)
    source: str = setting(help="Folder or s3:// prefix of images, searched in depth", is_path=True)
    output: str = setting(help="Folder or s3:// prefix for the Parquet files", is_path=True)
    imgsz: int | None = setting(
        None, help="Long side in pixels; the model's unless given", aliases=("img",), ge=32, le=8192
    )
    conf_thres: float = setting(0.25, help="Lowest score", aliases=("conf",), ge=0, le=1)
    iou_thres: float = setting(0.45, help="Overlap above which NMS drops a box", aliases=("iou",), ge=0, le=1)
    max_det: int = setting(1000, help="Most boxes an image", ge=1)
    blocks: tuple[str, ...] = setting(
        (), help="Python files or modules that register blocks of your own", is_path=True
    )
    ranks: str | None = setting(
        None,
        help="Prediction processes, N or MIN:MAX; one for each GPU, else for every 4 cores, unless given",
    )
