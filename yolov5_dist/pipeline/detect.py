"""`detect`: every source through one detector. An unreadable one is reported, and the rest go on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

from yolov5_dist.errors import InputError
from yolov5_dist.images import Pixels
from yolov5_dist.inference.backend import TorchBackend
from yolov5_dist.inference.detector import Detector, Frame
from yolov5_dist.inference.media import Medium, find_media
from yolov5_dist.inference.video import Shot, VideoReader, newest_frames
from yolov5_dist.pipeline.detect_files import DetectionFiles
from yolov5_dist.pipeline.detect_settings import DetectJob
from yolov5_dist.pipeline.loading import open_detector, selection_for
from yolov5_dist.pipeline.outputs import output_folder
from yolov5_dist.progress import SILENT, Progress
from yolov5_dist.reports.drawing import encode_picture
from yolov5_dist.reports.drawing_text import NO_FONT_REMEDY, font_for
from yolov5_dist.reports.feature_maps import feature_maps
from yolov5_dist.threads import mapped_ahead

WRITE_BEHIND = 4


def detect(job: DetectJob, progress: Progress = SILENT) -> dict[str, Any]:
    media = find_media(job.source)
    detector = open_detector(job, progress)
    if job.visualize and not isinstance(detector.backend, TorchBackend):
        raise InputError("An export has no feature maps to --visualize. Use the weights file.")
    run = Detection(job, detector, media, progress)
    try:
        stills = [Shot(medium) for medium in media if medium.kind == "image"]
        run.process(stills, "Detecting", len(stills))
        run.process_moving([medium for medium in media if medium.kind != "image"])
    finally:
        run.files.finish_videos()
    if not run.processed:
        raise InputError(f"Nothing could be read. {run.unreadable[0]} Check --source.")
    if not job.nosave and (unwritable := [name for name in run.found if not font_for(name)]):
        progress.say(
            f"No font here can write '{unwritable[0]}', so captions give its number. {NO_FONT_REMEDY}"
        )
    return {
        "output_dir": str(run.files.folder),
        "images": run.processed["images"],
        "frames": run.processed["frames"],
        "detections": dict(run.found.most_common()),
        "unreadable": run.unreadable,
    }


class Detection:
    """One run's counts and files."""

    def __init__(
        self, job: DetectJob, detector: Detector, media: Sequence[Medium], progress: Progress
    ) -> None:
        self.job, self.detector, self.progress = job, detector, progress
        self.selection = selection_for(job, detector.names)
        self.files = DetectionFiles(job, output_folder(job, "detect"), media)
        self.processed: Counter[str] = Counter()
        self.found: Counter[str] = Counter()
        self.visualized: set[Medium] = set()
        self.unreadable: list[str] = []

    def skip(self, error: InputError) -> None:
        self.unreadable.append(str(error))
        self.progress.say(f"Skipped: {error}")

    def process_moving(self, media: Sequence[Medium]) -> None:
        """Videos one after another, then all live feeds together."""
        feeds = []
        for medium in media:
            try:
                reader = VideoReader(medium, self.job.vid_stride)
            except InputError as error:
                self.skip(error)
                continue
            if medium.kind == "stream" and not reader.length:
                feeds.append(reader)
            else:
                self.process(reader, medium.stem, -(-reader.length // self.job.vid_stride))
                self.files.finish_videos()
                if reader.problem:
                    self.skip(reader.problem)
        if feeds:
            self.follow(feeds)

    def follow(self, feeds: Sequence[VideoReader]) -> None:
        self.progress.say(
            f"Following {', '.join(str(feed.medium) for feed in feeds)}. Ctrl-C stops and saves."
        )
        try:
            with closing(newest_frames(feeds)) as shots:
                self.process(shots, "", 0, live=True)
        except KeyboardInterrupt:
            if not self.processed:
                raise
        for feed in feeds:
            if feed.problem:
                self.skip(feed.problem)

    def process(self, shots: Iterable[Shot], label: str, total: int, live: bool = False) -> None:
        def save(frame: Frame[Shot] | InputError) -> tuple[Frame[Shot] | InputError, Pixels | None]:
            return frame, self.files.save(frame) if isinstance(frame, Frame) else None

        frames = self.detector.stream(shots, Shot.read, self.selection, live=live)
        for done, (frame, annotated) in enumerate(mapped_ahead(save, frames, 0 if live else WRITE_BEHIND)):
            if isinstance(frame, InputError):
                self.skip(frame)
            else:
                self.record(frame, annotated)
            if done < total:
                self.progress.advance(label, done, total)
        if total:
            self.progress.advance(label, total, total)

    def record(self, frame: Frame[Shot], annotated: Pixels | None) -> None:
        shot, backend = frame.item, self.detector.backend
        self.processed["images" if shot.number is None else "frames"] += 1
        self.found.update(frame.detections.names)
        if annotated is not None:
            self.files.film(shot, annotated)
        if self.job.visualize and isinstance(backend, TorchBackend) and shot.medium not in self.visualized:
            self.visualized.add(shot.medium)
            for name, sheet in feature_maps(backend, frame.canvas):
                (self.files.folder / f"features/{shot.stem}/{name}.jpg").write_bytes(encode_picture(sheet))
