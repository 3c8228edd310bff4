import os
from pathlib import Path


def cache_folder() -> Path:
    """Where this machine keeps downloads; everything in it can be fetched again."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "yolov5-dist"
    return Path(os.environ.get("YOLOV5_DIST_CACHE") or default)
