"""Local folders and S3 prefixes behind one interface."""

import os
import re
from pathlib import Path

from yolov5_dist.errors import InputError
from yolov5_dist.storage.cache import cache_folder
from yolov5_dist.storage.local import LocalLocation
from yolov5_dist.storage.location import Entry, Location
from yolov5_dist.storage.s3 import S3Location

__all__ = ["Entry", "LocalLocation", "Location", "S3Location", "cache_folder", "locate"]


def locate(address: str | os.PathLike[str]) -> Location:
    """Local addresses become absolute, since workers have another current folder."""
    if isinstance(address, str) and address.startswith("s3://"):
        bucket, _, key = address.removeprefix("s3://").partition("/")
        return S3Location(bucket, key.strip("/"))
    if isinstance(address, str) and (scheme := re.match(r"(\w\w+)://", address)):
        raise InputError(f"{scheme[0]} addresses are not supported. Give a folder or an s3:// prefix.")
    return LocalLocation(Path(address).expanduser().resolve())
