"""What `detect` writes for each image and frame."""

import re
import secrets
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from yolov5_dist.boxes import Detections
from yolov5_dist.errors import InputError
from yolov5_dist.images import Pixels
from yolov5_dist.inference.detector import Frame
from yolov5_dist.inference.media import Medium, file_name
from yolov5_dist.inference.results import crop, label_rows
from yolov5_dist.inference.video import Shot, VideoWriter
from yolov5_dist.pipeline.detect_settings import DetectJob
from yolov5_dist.reports.drawing import draw_boxes, encode_picture
from yolov5_dist.reports.drawing_text import legible
from yolov5_dist.storage import LocalLocation, Location

KEPT_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


class DetectionFiles:
    def __init__(self, job: DetectJob, folder: Location, media: Sequence[Medium]) -> None:
        self.job, self.folder = job, folder
        self.saves_labels = job.save_txt or job.save_conf
        self.videos: dict[Medium, VideoWriter] = {}
        if job.exist_ok:
            self.protect_sources(media)
            self.remove_earlier_results(media)

    def annotated_file(self, medium: Medium) -> Location:
        suffix = medium.path.suffix if medium.path.suffix.lower() in KEPT_SUFFIXES else ".jpg"
        return self.folder / f"{medium.stem}{suffix if medium.kind == 'image' else '.mp4'}"

    def protect_sources(self, media: Sequence[Medium]) -> None:
        root = self.folder.path.resolve() if isinstance(self.folder, LocalLocation) else self.folder
        for medium in media:
            if isinstance(address := medium.address, Location):
                path = address.path.resolve() if isinstance(address, LocalLocation) else address
                if PurePosixPath(str(path).replace("\\", "/")).is_relative_to(str(root).replace("\\", "/")):
                    raise InputError(
                        f"The source {medium} lies in the output folder, where results could overwrite it "
                        "or its labels. Give another --project or --name."
                    )

    def remove_earlier_results(self, media: Sequence[Medium]) -> None:
        """An image that no longer has detections must not keep its old labels or crops."""
        stills = {medium.stem for medium in media if medium.kind == "image"}
        filmed = {medium.stem for medium in media} - stills
        for part, wanted in (("labels", self.saves_labels), ("crops", self.job.save_crop)):
            for entry in list((self.folder / part).walk()) if wanted else []:
                stem = PurePosixPath(entry.path).stem
                owner = re.sub(r"~\d+$", "", stem)
                if {stem, owner} & stills or (
                    (frame := re.fullmatch(r"(.*)_\d+", owner)) and frame[1] in filmed
                ):
                    (self.folder / part / entry.path).delete()

    def save(self, frame: Frame[Shot]) -> Pixels | None:
        """Safe on several threads. Returns a video's annotated frame, to be passed to `film` in order."""
        shot, found = frame.item, frame.detections
        boxes = np.rint(found.boxes)
        if self.saves_labels and len(found):
            scores = found.scores if self.job.save_conf else None
            rows = label_rows(boxes, found.classes, scores, frame.letterbox.original)
            (self.folder / f"labels/{shot.stem}.txt").write_bytes(rows)
        seen: Counter[str] = Counter()
        for box, name in zip(boxes, found.names, strict=True) if self.job.save_crop else []:
            seen[key := file_name(name).casefold()] += 1
            stem = shot.stem if seen[key] == 1 else f"{shot.stem}~{seen[key]}"
            picture = encode_picture(crop(frame.pixels, box))
            (self.folder / f"crops/{file_name(name)}/{stem}.jpg").write_bytes(picture)
        if self.job.nosave:
            return None
        annotated = draw_boxes(
            frame.pixels, boxes, found.classes, self.captions(found), self.job.line_thickness
        )
        if shot.number is not None:
            return annotated
        file = self.annotated_file(shot.medium)
        file.write_bytes(encode_picture(annotated, PurePosixPath(file.name).suffix))
        return None

    def captions(self, found: Detections) -> list[str]:
        if self.job.hide_labels:
            return [""] * len(found)
        names = list(map(legible, found.names, found.classes.tolist()))
        if self.job.hide_conf:
            return names
        return [f"{name} {score:.2f}" for name, score in zip(names, found.scores, strict=True)]

    def film(self, shot: Shot, annotated: Pixels) -> None:
        if shot.medium not in self.videos:
            scratch = (
                self.folder.path if isinstance(self.folder, LocalLocation) else Path(tempfile.gettempdir())
            )
            partial = scratch / f".{secrets.token_hex(6)}.partial.mp4"
            self.videos[shot.medium] = VideoWriter(partial, shot.frame_rate, annotated.shape[1::-1])
        self.videos[shot.medium].write(annotated, ((shot.number or 1) - 1) // self.job.vid_stride + 1)

    def finish_videos(self) -> None:
        while self.videos:
            medium, video = self.videos.popitem()
            video.close()
            file = self.annotated_file(medium)
            try:
                if isinstance(file, LocalLocation):
                    video.path.replace(file.path)
                else:
                    file.write_bytes(video.path.read_bytes())
            finally:
                video.path.unlink(missing_ok=True)
