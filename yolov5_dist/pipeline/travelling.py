"""A model as bytes, for workers that can reach neither the caller's disk nor the registry."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from yolov5_dist.model.registry import borrowed_blocks

if TYPE_CHECKING:
    from yolov5_dist.inference.detector import Detector


@dataclass(frozen=True)
class TravellingModel:
    file_name: str
    content: bytes
    blocks: dict[str, str]

    @classmethod
    def of(cls, weights: Path, blocks: dict[str, str]) -> Self:
        return cls(weights.name, weights.read_bytes(), blocks)

    def detector(self, **options: Any) -> "Detector":
        from yolov5_dist.inference.detector import Detector

        with borrowed_blocks(self.blocks), tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / self.file_name).write_bytes(self.content)
            return Detector.load(path, **options)
