"""Local folders and S3 prefixes behind one interface."""

import os
from pathlib import Path

from yolov5_dist.storage.local import LocalLocation
from yolov5_dist.storage.location import Entry, Location
from yolov5_dist.storage.s3 import S3Location

__all__ = ["Entry", "LocalLocation", "Location", "S3Location", "cache_folder", "locate"]


def locate(address: str | os.PathLike[str]) -> Location:
    """Local addresses become absolute, since workers have another current folder."""
    if isinstance(address, str) and address.startswith("s3://"):
        bucket, _, key = address.removeprefix("s3://").partition("/")
        return S3Location(bucket, key.strip("/"))
    return LocalLocation(Path(address).expanduser().resolve())


def cache_folder() -> Path:
    """Where this machine keeps downloads; everything in it can be fetched again."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "yolov5-dist"
    return Path(os.environ.get("YOLOV5_DIST_CACHE") or default)
