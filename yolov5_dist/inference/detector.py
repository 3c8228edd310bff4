"""From images to detections."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from yolov5_dist.boxes import Detections
from yolov5_dist.errors import InputError
from yolov5_dist.images import Pixels, UnreadableImageError, decode
from yolov5_dist.inference.backend import Backend, TorchBackend
from yolov5_dist.inference.letterbox import Letterbox, Size
from yolov5_dist.inference.nms import Selection, checked_selection, select
from yolov5_dist.model.network import Network
from yolov5_dist.model.precision import choose_device
from yolov5_dist.model.weights import read_weights
from yolov5_dist.threads import mapped_ahead

Image = str | os.PathLike[str] | bytes | bytearray | memoryview | Pixels
Item = TypeVar("Item")

READ_AHEAD = 8
MAX_WAITING_BYTES = 256 * 2**20


@dataclass(eq=False)
class Frame(Generic[Item]):
    """An image on its way through a detector."""

    item: Item
    pixels: Pixels
    letterbox: Letterbox
    canvas: Pixels
    detections: Detections


BatchObserver = Callable[[Sequence[Frame[Item]], list[Tensor]], None]
NOTHING = Detections(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.int32), [])


class Detector:
    """Letterboxing, the network and NMS. An image's result does not depend on the others in a call.

    half: use 16-bit numbers, which is faster on some hardware, but changes results a little.
    augment: test-time augmentation, at about twice the cost.
    square: pad to imgsz × imgsz, as a static export must, not just to the next multiple of the stride.
    batch_size: by default it suits the device and the image size.
    """

    def __init__(
        self,
        network: Network | Backend,
        names: Sequence[str],
        imgsz: int,
        device: str | torch.device | None = None,
        *,
        half: bool = False,
        augment: bool = False,
        square: bool = False,
        batch_size: int | None = None,
    ) -> None:
        if not 32 <= imgsz <= 8192:
            raise InputError(f"imgsz is {imgsz}. Give 32 to 8192 pixels.")
        if isinstance(network, Network):
            device = device if isinstance(device, torch.device) else choose_device(device)
            network = TorchBackend(network, imgsz, device, half, augment)
        self.backend: Backend = network
        self.names, self.imgsz, self.batch_size = list(names), network.imgsz, batch_size
        self.canvas = network.canvas or ((self.imgsz, self.imgsz) if square else None)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        device: str | torch.device | None = None,
        imgsz: int | None = None,
        half: bool = False,
        augment: bool = False,
        square: bool = False,
        batch_size: int | None = None,
    ) -> Self:
        """From a safetensors, upstream `.pt` or ONNX file. `imgsz` defaults to the size it was trained at."""
        if Path(path).suffix.lower() == ".onnx":
            from yolov5_dist.inference.onnx_backend import OnnxBackend

            if augment:
                raise InputError(f"{path} is an export, which cannot do --augment. Use the weights file.")
            backend = OnnxBackend(Path(path), imgsz, device)
            return cls(backend, backend.names, backend.imgsz, square=square, batch_size=batch_size)
        weights = read_weights(path)
        options: dict[str, Any] = {
            "half": half,
            "augment": augment,
            "square": square,
            "batch_size": batch_size,
        }
        return cls(weights.network(), weights.names, imgsz or weights.imgsz, device, **options)

    def __call__(self, images: Iterable[Image], **options: Any) -> list[Detections]:
        """Like `attempt`, but the first unreadable image raises its `InputError`."""
        results = []
        for result in self.results(images, self.selection(**options)):
            if isinstance(result, InputError):
                raise result
            results.append(result)
        return results

    def attempt(self, images: Iterable[Image], **options: Any) -> list[Detections | InputError]:
        """For each path, encoded image or RGB array. Options: conf, iou, max_det, classes, agnostic."""
        return list(self.results(images, self.selection(**options)))

    def letterbox(self, size: Size) -> Letterbox:
        if self.canvas:
            return Letterbox.onto(size, self.canvas)
        return Letterbox.minimal(size, self.imgsz, self.backend.size_multiple)

    def selection(self, **options: Any) -> Selection:
        return checked_selection(self.names, **options)

    def results(self, images: Iterable[Image], selection: Selection) -> Iterator[Detections | InputError]:
        if isinstance(images, str | os.PathLike | bytes | bytearray | memoryview) or (
            isinstance(images, np.ndarray) and images.dtype == np.uint8 and images.ndim < 4
        ):
            raise InputError("A detector takes a list of images. Pass one image as [image].")
        live = isinstance(images, Sequence) and len(images) == 1
        for frame in self.stream(enumerate(images), lambda each: read_image(*each), selection, live=live):
            yield frame if isinstance(frame, InputError) else frame.detections

    def stream(
        self,
        items: Iterable[Item],
        read: Callable[[Item], Pixels],
        selection: Selection,
        *,
        size_of: Callable[[Item], Size] | None = None,
        observe: BatchObserver[Item] | None = None,
        live: bool = False,
    ) -> Iterator[Frame[Item] | InputError]:
        """Each item's frame, or the error that reading it gave, in order and in bounded memory.

        size_of: the size that boxes refer to, if `read` gives a reduced copy.
        live: answer each item before taking the next.
        """

        def prepare(item: Item) -> Frame[Item] | InputError:
            try:
                pixels = read(item)
            except InputError as error:
                return error
            letterbox = self.letterbox(size_of(item) if size_of else pixels.shape[1::-1])
            return Frame(item, pixels, letterbox, letterbox.apply(pixels), NOTHING)

        # Only equal canvases share a batch, since other padding would change an image's result.
        batches: dict[Size, list[Frame[Item]]] = {}
        waiting: deque[Frame[Item] | InputError] = deque()
        waiting_bytes = 0
        for frame in mapped_ahead(prepare, items, 0 if live else READ_AHEAD):
            waiting.append(frame)
            waiting_bytes += held_bytes(frame)
            if isinstance(frame, Frame):
                canvas = frame.letterbox.canvas
                batches.setdefault(canvas, []).append(frame)
                if live or len(batches[canvas]) >= (self.batch_size or self.backend.batch_size(canvas)):
                    self.detect_batch(batches.pop(canvas), selection, observe)
            while waiting and (not is_pending(waiting[0]) or waiting_bytes > MAX_WAITING_BYTES):
                waiting_bytes -= held_bytes(waiting[0])
                yield self.finished(waiting.popleft(), batches, selection, observe)
        while waiting:
            yield self.finished(waiting.popleft(), batches, selection, observe)

    def finished(
        self,
        frame: Frame[Item] | InputError,
        batches: dict[Size, list[Frame[Item]]],
        selection: Selection,
        observe: BatchObserver[Item] | None,
    ) -> Frame[Item] | InputError:
        if isinstance(frame, Frame) and is_pending(frame):
            self.detect_batch(batches.pop(frame.letterbox.canvas), selection, observe)
        return frame

    def detect_batch(
        self, frames: Sequence[Frame[Item]], selection: Selection, observe: BatchObserver[Item] | None
    ) -> None:
        canvases = [frame.canvas for frame in frames]
        all_rows = self.backend.rows(canvases, selection.conf, observe and partial(observe, frames))
        # Scoring suppresses thousands of boxes an image, which is worth threads; detection's few are not.
        selected = mapped_ahead(
            partial(select, selection=selection), all_rows, len(frames) * selection.multi_label
        )
        for frame, (boxes, scores, classes) in zip(frames, selected, strict=True):
            names = [self.names[number] for number in classes.tolist()]
            frame.detections = Detections(frame.letterbox.to_original(boxes), scores, classes, names)


def is_pending(frame: Frame[Item] | InputError) -> bool:
    return isinstance(frame, Frame) and frame.detections is NOTHING


def held_bytes(frame: Frame[Item] | InputError) -> int:
    return frame.pixels.nbytes + frame.canvas.nbytes if isinstance(frame, Frame) else 0


def read_image(position: int, image: Any) -> Pixels:
    name = os.fspath(image) if isinstance(image, str | os.PathLike) else f"Image {position}"
    if isinstance(image, np.ndarray):
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise InputError(f"{name} is {image.dtype} {image.shape}. Give uint8 RGB, (height, width, 3).")
        return np.ascontiguousarray(image)
    if not isinstance(image, str | os.PathLike | bytes | bytearray | memoryview):
        raise InputError(f"{name} is a {type(image).__name__}. Give a path, encoded bytes or an RGB array.")
    try:
        return decode(Path(image).read_bytes() if isinstance(image, str | os.PathLike) else bytes(image))
    except (OSError, ValueError, UnreadableImageError) as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.") from None
