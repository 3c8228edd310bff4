"""The settings of the commands that look after a registry and its storage."""

from dataclasses import dataclass

from yolov5_dist.settings import setting
from yolov5_dist.storage.settings import StorageSettings


@dataclass(frozen=True, kw_only=True)
class RollbackJob(StorageSettings):
    model_name: str = setting(help="Name in the registry")
    reason: str = setting("", help="Kept in the record of the move")


@dataclass(frozen=True, kw_only=True)
class PromoteJob(RollbackJob):
    version: int = setting(help="The version that becomes champion", aliases=("model-version",), ge=1)


@dataclass(frozen=True, kw_only=True)
class PruneJob(StorageSettings):
    keep: int = setting(3, help="Newest dataset versions of each source that keep their images", ge=1)
    yes: bool = setting(False, help="Delete; without it, only list")
