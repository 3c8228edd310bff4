"""Finding weights: a local file, an object in S3, or an official release by name."""

import http.client
import os
import shutil
import urllib.request
import zipfile
from pathlib import Path

from yolov5_dist.errors import InputError, suggestion
from yolov5_dist.progress import SILENT, Progress
from yolov5_dist.storage import cache_folder, locate
from yolov5_dist.storage.local import replacing

RELEASES_URL = "https://github.com/ultralytics/yolov5/releases/download/v7.0"
RELEASES = tuple(f"yolov5{size}{levels}.pt" for levels in ("", "6") for size in "nsmlx")
TIMEOUT_SECONDS = 20


def weights_path(reference: str, progress: Progress = SILENT) -> Path:
    """A file of that name wins over a release."""
    location = locate(reference)
    if location.is_file():
        return location.local_copy()
    name = f"{reference.removesuffix('.pt')}.pt"
    if name not in RELEASES:
        hint = suggestion(Path(name).name, RELEASES) if Path(name).name.startswith("yolo") else ""
        raise InputError(
            f"The weights {reference} do not exist.{hint} Give --weights a file, s3://, models:/ "
            "or the name of a release."
        )
    path = cache_folder() / "releases" / name
    if not path.is_file():
        progress.say(
            f"Downloading {name} by Ultralytics. Its licence, GPL-3.0, also covers fine-tuned weights."
        )
        download(f"{os.environ.get('YOLOV5_DIST_RELEASES_URL', RELEASES_URL).rstrip('/')}/{name}", path)
    return path


def download(url: str, path: Path) -> None:
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, replacing(path) as file:
            shutil.copyfileobj(response, file)
            file.flush()
            # A zip ends with its index, so this catches a cut connection as well as a proxy's login page.
            if not zipfile.is_zipfile(file.name):
                raise OSError("the answer is not a whole checkpoint")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(
            f"Cannot download {path.name} ({error}). Give a local file with --weights, "
            f"or train from scratch with --cfg {path.stem}."
        ) from None
