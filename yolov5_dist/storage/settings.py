from dataclasses import dataclass

from yolov5_dist.settings import setting


@dataclass(frozen=True, kw_only=True)
class StorageSettings:
    storage: str = setting("runs", help="Folder or s3:// prefix for everything that is written", is_path=True)
