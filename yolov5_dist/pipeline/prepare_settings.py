from dataclasses import dataclass

from yolov5_dist.datasets.settings import SourceSettings
from yolov5_dist.model.settings import ModelSettings
from yolov5_dist.settings import setting
from yolov5_dist.storage.settings import StorageSettings


@dataclass(frozen=True, kw_only=True)
class PrepareJob(StorageSettings, ModelSettings, SourceSettings):
    export_yolo: str | None = setting(
        None, help="Also write data.yaml, images/ and labels/ to this folder", is_path=True
    )
