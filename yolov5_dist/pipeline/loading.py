"""From a command's settings to its model."""

from collections.abc import Sequence
from pathlib import Path

from yolov5_dist.inference.detector import Detector
from yolov5_dist.inference.nms import Selection, checked_selection
from yolov5_dist.inference.onnx_backend import OnnxBackend
from yolov5_dist.inference.settings import SelectionSettings
from yolov5_dist.model.registry import load_blocks
from yolov5_dist.pipeline.loading_settings import DetectorJob, WeightsJob
from yolov5_dist.pipeline.weights import fetch_weights
from yolov5_dist.progress import Progress
from yolov5_dist.storage import locate


def weights_file(job: WeightsJob, progress: Progress) -> Path:
    load_blocks(job.blocks)
    return fetch_weights(job.weights, locate(job.storage), progress)


def open_detector(job: DetectorJob, progress: Progress) -> Detector:
    detector = Detector.load(
        weights_file(job, progress),
        device=job.device,
        imgsz=job.imgsz,
        half=job.half,
        augment=job.augment,
        square=job.square,
        batch_size=job.batch_size,
    )
    if job.imgsz and job.imgsz != detector.imgsz:
        progress.say(f"Using --imgsz {detector.imgsz}, the next multiple of the model's stride.")
    if canvas := detector.backend.canvas:
        progress.say(
            f"This export pads every image to {canvas[0]}×{canvas[1]}, which moves scores a little. "
            "To compare it with its weights, run those with --square."
        )
    if isinstance(detector.backend, OnnxBackend) and (limits := detector.backend.built_in_nms):
        progress.say(
            f"This export has its own NMS, at confidence {limits['conf']} and IoU {limits['iou']}. "
            "Flags can only tighten that."
        )
    return detector


def selection_for(settings: SelectionSettings, names: Sequence[str]) -> Selection:
    return checked_selection(
        names,
        conf=settings.conf_thres,
        iou=settings.iou_thres,
        max_det=settings.max_det,
        classes=settings.classes or None,
        agnostic=settings.agnostic_nms,
    )
