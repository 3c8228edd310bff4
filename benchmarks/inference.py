"""Times `val` and `detect` against upstream YOLOv5, as whole processes, and scores both with pycocotools.

    python -m benchmarks.inference --peers PYTHON --weights yolov5n.pt --images DIR --labels instances.json

PYTHON is an interpreter with `yolov5==7.0.14`. Both sides get a fresh copy of the images, with their
defaults (plots and annotated images included) at size 640.

`detect-map` compares mAP50-95 on equal inputs. In `val-map` the inputs differ,
since upstream's `val` adds a border that its `detect` does not.
"""

import argparse
import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from yolov5_dist.images import decode
from yolov5_dist.inference.results import label_rows
from yolov5_dist.model.weights import read_weights
from yolov5_dist.reports.drawing import encode_picture

VOC_TO_COCO = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}
TASKS = ("val", "detect", "val-map", "detect-map")
PEER_ENVIRONMENT = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1", "YOLOv5_AUTOINSTALL": "false"}


def write_dataset(root: Path, images: Path, labels: Path, names: list[str], views: int) -> dict[str, Any]:
    """A YOLO dataset with the model's classes, and the same labels as COCO.

    Further views of an image are mirrored or trimmed, which makes a larger set without equal files.
    """
    source = json.loads(labels.read_bytes())
    numbers = {
        row["id"]: names.index(row["name"] if row["name"] in names else VOC_TO_COCO[row["name"]])
        for row in source["categories"]
    }
    truth: dict[str, Any] = {"info": {}, "images": [], "annotations": []}
    truth["categories"] = [{"id": number} for number in range(len(names))]
    for folder in ("images", "labels"):
        (root / folder).mkdir()
    for image in source["images"]:
        rows = [row for row in source["annotations"] if row["image_id"] == image["id"]]
        classes = np.array([numbers[row["category_id"]] for row in rows], int)
        encoded = (images / image["file_name"]).read_bytes()
        for view in range(views):
            pixels, boxes = view_of(decode(encoded), np.reshape([row["bbox"] for row in rows], (-1, 4)), view)
            number = len(truth["images"]) + 1
            (root / f"images/{number}.jpg").write_bytes(encode_picture(pixels) if view else encoded)
            (root / f"labels/{number}.txt").write_bytes(label_rows(boxes, classes, None, pixels.shape[1::-1]))
            truth["images"].append({"id": number, "width": pixels.shape[1], "height": pixels.shape[0]})
            for (left, top, right, bottom), category in zip(boxes.tolist(), classes.tolist(), strict=True):
                width, height = right - left, bottom - top
                truth["annotations"].append(
                    {"id": len(truth["annotations"]) + 1, "image_id": number, "category_id": category}
                    | {"bbox": [left, top, width, height], "area": width * height, "iscrowd": 0}
                )
    (root / "data.yaml").write_text(
        yaml.safe_dump({"path": str(root), "train": "images", "val": "images", "names": names}),
        encoding="utf-8",
    )
    return truth


def view_of(pixels: Any, corner_and_size: Any, view: int) -> tuple[Any, Any]:
    boxes = np.hstack([corner_and_size[:, :2], corner_and_size[:, :2] + corner_and_size[:, 2:]]).astype(float)
    if view % 2:
        pixels, boxes[:, [2, 0]] = pixels[:, ::-1], pixels.shape[1] - boxes[:, [0, 2]]
    trim = 3 * (view // 2)
    pixels = np.ascontiguousarray(pixels[trim:, trim:])
    return pixels, (boxes - trim).clip(0, pixels.shape[1::-1] * 2)


def seconds(command: Sequence[object], folder: Path) -> float:
    start = time.perf_counter()
    finished = subprocess.run(
        list(map(str, command)), cwd=folder, env=os.environ | PEER_ENVIRONMENT, capture_output=True
    )
    if finished.returncode:
        sys.exit(finished.stderr.decode(errors="replace"))
    return time.perf_counter() - start


def saved_labels(folder: Path, truth: dict[str, Any]) -> list[dict[str, Any]]:
    """What `--save-txt --save-conf` wrote, as COCO results."""
    results = []
    for image in truth["images"]:
        file, size = folder / f"labels/{image['id']}.txt", (image["width"], image["height"])
        for row in np.loadtxt(file, ndmin=2) if file.is_file() and file.stat().st_size else []:
            box = [*(row[1:3] - row[3:5] / 2) * size, *row[3:5] * size]
            results.append(
                {"image_id": image["id"], "category_id": int(row[0]), "bbox": box, "score": row[5]}
            )
    return results


def coco_map(truth: dict[str, Any], results: list[dict[str, Any]]) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        reference = COCO()
        reference.dataset = truth
        reference.createIndex()
        evaluation = COCOeval(reference, reference.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[0])


def compare(task: str, arguments: argparse.Namespace, root: Path, truth: dict[str, Any]) -> None:
    command, _, scored = task.partition("-")
    # The peer takes a relative path for the name of a model to download.
    flags = ["--weights", root / "weights.pt", "--imgsz", 640, "--device", arguments.device, "--name", task]
    flags += ["--source", "images"] if command == "detect" else ["--data", root / "data.yaml"]
    if scored:
        flags += ["--save-txt", "--save-conf", "--conf-thres", 0.001, "--iou-thres", 0.6, "--max-det", 300]
        flags += ["--nosave"] if command == "detect" else []
    ours, theirs = root.parent / "ours", root.parent / "theirs"
    own_flags = ["--project", ours, "--storage", root.parent / task]
    own_flags += ["--task", "all"] * (command == "val") + ["--half"] * arguments.half
    our_time = seconds([sys.executable, "-m", "yolov5_dist", command, *flags, *own_flags], root)
    their_time = seconds([arguments.peers, "-m", f"yolov5.{command}", *flags, "--project", theirs], root)
    if scored:
        our_map, their_map = (coco_map(truth, saved_labels(side / task, truth)) for side in (ours, theirs))
        print(f"{task}: {our_map:.4f}, upstream {their_map:.4f}, difference {our_map - their_map:+.4f}")
    else:
        print(f"{task}: {our_time:.1f} s, upstream {their_time:.1f} s, {their_time / our_time:.1f}× as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", required=True, metavar="PYTHON")
    parser.add_argument("--weights", required=True, type=Path, help="An upstream .pt checkpoint")
    parser.add_argument("--images", required=True, type=Path)
    parser.add_argument("--labels", required=True, type=Path, help="COCO JSON for the images")
    parser.add_argument("--views", type=int, default=1, help="Views of each image")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--half", action="store_true", help="Let our side use 16-bit numbers")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch) / "data"
        root.mkdir()
        shutil.copyfile(arguments.weights, root / "weights.pt")
        names = read_weights(arguments.weights).names
        truth = write_dataset(root, arguments.images, arguments.labels, names, arguments.views)
        print(f"{len(truth['images'])} images, {os.cpu_count()} cores")
        for task in arguments.tasks:
            compare(task, arguments, root, truth)


if __name__ == "__main__":
    main()
