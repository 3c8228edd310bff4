"""The numbered folders that `train`, `val`, `detect` and `export` write to."""

import itertools
from dataclasses import dataclass

from yolov5_dist.errors import InputError
from yolov5_dist.settings import setting
from yolov5_dist.storage import LocalLocation, Location, locate
from yolov5_dist.storage.settings import StorageSettings


@dataclass(frozen=True, kw_only=True)
class OutputSettings(StorageSettings):
    project: str | None = setting(
        None, help="Where output folders go; <storage>/<command> unless given", is_path=True
    )
    name: str = setting("exp", help="The output folder's name, numbered if it is taken")
    exist_ok: bool = setting(False, help="Reuse the folder, replacing earlier results for the same inputs")


def project_folder(settings: OutputSettings, command: str) -> Location:
    return locate(settings.project) if settings.project else locate(settings.storage) / command


def output_folder(settings: OutputSettings, command: str) -> Location:
    project = project_folder(settings, command)
    folders = (project / f"{settings.name}{number if number > 1 else ''}" for number in itertools.count(1))
    return next(folder for folder in folders if claim(folder, settings.exist_ok))


def claim(folder: Location, exist_ok: bool) -> bool:
    if not isinstance(folder, LocalLocation):
        return exist_ok or next(folder.walk(), None) is None
    try:
        folder.path.mkdir(parents=True, exist_ok=exist_ok)  # of two commands at once, only one succeeds
    except OSError as error:
        if not exist_ok and isinstance(error, FileExistsError) and folder.path.exists():
            return False
        raise InputError(f"Cannot create {folder}: {error.strerror}. Give another --project.") from None
    return True
