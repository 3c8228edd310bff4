"""`detect`: boxes on images, videos and streams."""

from typing import Any

from yolov5_dist.cli.terminal import Terminal
from yolov5_dist.pipeline.detect_settings import DetectJob

SETTINGS = DetectJob


def execute(job: DetectJob, terminal: Terminal) -> dict[str, Any]:
    from yolov5_dist.pipeline.detect import detect

    result = detect(job, terminal)
    if result["detections"]:
        terminal.table(["Class", "Detections"], list(result["detections"].items()))
    counts = {
        "Images": result["images"],
        "Frames": result["frames"],
        "Detections": sum(result["detections"].values()),
        "Unreadable": len(result["unreadable"]),
    }
    terminal.say(
        "  ".join(f"{title}: {count:,}" for title, count in counts.items() if count or title == "Detections")
    )
    terminal.say(f"Results are in {result['output_dir']}")
    return result
