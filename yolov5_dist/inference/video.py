"""Frames from video files, cameras and streams, and back into a file."""

import os
import threading
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2

from yolov5_dist.errors import InputError, UnavailableError
from yolov5_dist.images import Pixels
from yolov5_dist.inference.letterbox import Size, resize
from yolov5_dist.inference.media import TIMEOUT_SECONDS, Medium
from yolov5_dist.storage import Location

USUAL_FRAME_RATE = 25.0
WHOLE_ENOUGH = 0.9  # some containers only estimate their length


@dataclass(frozen=True)
class Shot:
    """A still image, which is read later, or a frame."""

    medium: Medium
    number: int | None = None  # from 1, among all of the source's frames
    pixels: Pixels | None = None
    frame_rate: float = 0.0  # of the frames that are kept

    @property
    def stem(self) -> str:
        return self.medium.stem if self.number is None else f"{self.medium.stem}_{self.number}"

    def read(self) -> Pixels:
        return self.medium.read_image() if self.pixels is None else self.pixels


class VideoReader:
    def __init__(self, medium: Medium, stride: int) -> None:
        # FFmpeg and OpenCV would print the address, password included, beside our own message.
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        self.medium, self.stride, self.capture = medium, stride, open_capture(medium)
        if not self.capture.isOpened():
            cause = "it is missing, damaged or no video" if medium.kind == "video" else "it gives no video"
            raise InputError(f"{medium} cannot be read: {cause}.")
        rate = self.capture.get(cv2.CAP_PROP_FPS)
        self.frame_rate = (rate if 0 < rate < 1000 else USUAL_FRAME_RATE) / stride
        self.length = max(int(self.capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)  # 0 if it is live
        self.problem: InputError | None = None

    def __iter__(self) -> Iterator[Shot]:
        """Frames 1, 1 + stride and so on. Sets `problem` at the end if frames are missing."""
        count = 0
        try:
            while self.capture.grab():
                count += 1
                if (count - 1) % self.stride == 0 and (pixels := self.capture.retrieve()[1]) is not None:
                    yield Shot(self.medium, count, cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), self.frame_rate)
        finally:
            self.capture.release()
        if count < max(WHOLE_ENOUGH * self.length - 1, 1):
            self.problem = InputError(f"{self.medium} cannot be read past frame {count} of {self.length}.")


def open_capture(medium: Medium) -> cv2.VideoCapture:
    address = medium.address
    if isinstance(address, int):
        return cv2.VideoCapture(address)
    if isinstance(address, Location):
        return cv2.VideoCapture(str(address.local_copy()), cv2.CAP_FFMPEG)
    wait = 1000 * TIMEOUT_SECONDS
    timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, wait, cv2.CAP_PROP_READ_TIMEOUT_MSEC, wait]
    return cv2.VideoCapture(address, cv2.CAP_FFMPEG, timeouts)


def newest_frames(readers: Sequence[VideoReader]) -> Generator[Shot, None, None]:
    """The feeds in turn, until all have ended. Frames that arrive while the consumer is busy are dropped."""
    newest: dict[VideoReader, Shot] = {}
    running, changed = set(readers), threading.Condition()

    def follow(reader: VideoReader) -> None:
        try:
            for shot in reader:
                with changed:
                    if reader not in running:
                        return
                    newest[reader] = shot
                    changed.notify()
        finally:
            with changed:
                running.discard(reader)
                changed.notify()

    threads = [threading.Thread(target=follow, args=[reader]) for reader in readers]
    for thread in threads:
        thread.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: newest or not running)
                if not newest:
                    return
                shot = newest.pop(next(iter(newest)))
            yield shot
    finally:
        with changed:
            running.clear()


class VideoWriter:
    """An MP4 file, at the size of its first frame."""

    def __init__(self, path: Path, frame_rate: float, size: Size) -> None:
        self.path, self.size, self.frames = path, size, 0
        self.writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), frame_rate, size)
        if not self.writer.isOpened():
            raise UnavailableError(f"Cannot write a video of {size[0]}×{size[1]} to {path}. Try --nosave.")

    def write(self, pixels: Pixels, count: int) -> None:
        """Repeats the frame until the video has `count`, so that dropped frames do not speed it up."""
        frame = cv2.cvtColor(resize(pixels, self.size), cv2.COLOR_RGB2BGR)
        for _ in range(count - self.frames):
            self.writer.write(frame)
        self.frames = count

    def close(self) -> None:
        self.writer.release()
