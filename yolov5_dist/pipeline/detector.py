"""The public `Detector`, which takes every way of naming weights."""

import os
from typing import Any, Self

from yolov5_dist.inference import detector
from yolov5_dist.pipeline.weights import fetch_weights
from yolov5_dist.storage import locate
from yolov5_dist.storage.settings import StorageSettings


class Detector(detector.Detector):
    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        storage: str | os.PathLike[str] = StorageSettings.storage,
        **options: Any,
    ) -> Self:
        """`path` is a file, a release's name, s3:// or models:/, whose local registry is in `storage`."""
        return super().load(fetch_weights(os.fspath(path), locate(storage)), **options)
