"""One part of a batch prediction, in a worker."""

import io
from dataclasses import dataclass
from typing import Any

import pyarrow
import pyarrow.parquet

from yolov5_dist.boxes import Detections
from yolov5_dist.errors import InputError
from yolov5_dist.images import decode
from yolov5_dist.pipeline.travelling import TravellingModel
from yolov5_dist.storage import Location
from yolov5_dist.threads import in_parallel

SCHEMA = pyarrow.schema(
    {
        "image": pyarrow.string(),
        "boxes": pyarrow.list_(pyarrow.list_(pyarrow.float32())),
        "scores": pyarrow.list_(pyarrow.float32()),
        "names": pyarrow.list_(pyarrow.string()),
        "error": pyarrow.string(),
    }
)


@dataclass(frozen=True)
class Order:
    source: Location
    output: Location
    weights: Location
    blocks: dict[str, str]
    imgsz: int | None
    options: dict[str, Any]


class PartWriter:
    def __init__(self, order: Order, cores: int, gpu: bool) -> None:
        import cv2
        import torch

        torch.set_num_threads(max(cores, 1))
        cv2.setNumThreads(1)
        self.order = order
        model = TravellingModel(order.weights.name, order.weights.read_bytes(), order.blocks)
        self.detector = model.detector(imgsz=order.imgsz, device="cuda" if gpu else "cpu")

    def __call__(self, part: tuple[str, list[str]]) -> tuple[int, int]:
        """Returns the numbers of images and of errors."""
        name, paths = part
        files = in_parallel(self.read, paths, self.order.source.concurrency)
        frames = self.detector.stream(files, decode, self.detector.selection(**self.order.options))
        rows = [
            row(str(self.order.source / path), frame if isinstance(frame, InputError) else frame.detections)
            for path, frame in zip(paths, frames, strict=True)
        ]
        content = io.BytesIO()
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows, SCHEMA), content)
        (self.order.output / name).write_bytes(content.getvalue())
        return len(rows), sum("error" in each for each in rows)

    def read(self, path: str) -> bytes:
        """A file that cannot be fetched fails the job: a row with an error would never be tried again."""
        try:
            return (self.order.source / path).read_bytes()
        except OSError as error:
            raise InputError(
                f"A worker cannot read {self.order.source / path} ({error}). Run `predict` again once it can."
            ) from None


def row(image: str, result: Detections | InputError) -> dict[str, Any]:
    image = image.encode(errors="replace").decode()
    if isinstance(result, InputError):
        return {"image": image, "boxes": [], "scores": [], "names": [], "error": str(result)}
    return {
        "image": image,
        "boxes": result.boxes.tolist(),
        "scores": result.scores.tolist(),
        "names": result.names,
    }
