from dataclasses import dataclass

from yolov5_dist.cluster.settings import ClusterSettings
from yolov5_dist.settings import setting
from yolov5_dist.storage.settings import StorageSettings


@dataclass(frozen=True, kw_only=True)
class DoctorJob(ClusterSettings, StorageSettings):
    data: str | None = setting(None, help="A source whose files should be readable", is_path=True)
    workflow: str | None = setting(None, help="Take these settings from a workflow", positional=True)
