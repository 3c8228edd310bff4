"""An epoch with validation against both peers, two ranks against one, and the fixed cost of a run.

python -m benchmarks.epochs --peers PYTHON --work DIR --data SET --weights yolov5n.pt --imgsz 320
python -m benchmarks.epochs --peers PYTHON --work DIR --data SET --cfg yolov5s --imgsz 640
"""

import argparse
import csv
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.processes import OURS, hardware, measure, our_train, spread, upstream_train, yolo_copy

ULTRALYTICS = """
import os, sys, ultralytics
model, data, folder, imgsz, epochs, batch = sys.argv[1:]
os.makedirs(folder)
os.chdir(folder)  # It logs to an MLflow database in the current folder.
ultralytics.YOLO(model).train(
    data=data, project=folder, name=".", exist_ok=True, imgsz=int(imgsz), epochs=int(epochs),
    batch=int(batch), cache="ram", plots=False, pretrained=False, amp=False,
)
"""
VARIANTS = {
    "default": [],
    "float32": ["--float32"],
    "all-layers": ["--freeze", 0],
    "all-layers-float32": ["--freeze", 0, "--float32"],
    "two-ranks": ["--ranks", 2],
}


def fresh(options, name):
    shutil.rmtree(folder := options.work / "epochs" / name, ignore_errors=True)
    return folder


def images_per_second(folder):
    with (folder / "results.csv").open(encoding="utf-8") as file:
        return statistics.median(
            float(row["speed/images_per_second"]) for row in list(csv.DictReader(file))[1:]
        )


def fixed_cost(options, flags, epoch_seconds):
    """A whole first `run`, with its plots and report, less its epochs."""
    with tempfile.TemporaryDirectory() as storage:
        seconds = measure([*OURS, "run", "--data", options.data, "--storage", storage, *flags]).seconds
    return seconds - options.epochs * epoch_seconds


def start_seconds(*command):
    def once():
        started = time.perf_counter()
        subprocess.run(command, capture_output=True, check=True)
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(9))


def ultralytics_train(options, data_yaml, folder):
    arguments = [f"{options.cfg}.yaml", data_yaml, folder, options.imgsz, options.epochs, options.batch_size]
    return measure([options.peers, "-c", ULTRALYTICS, *arguments], folder / "results.csv")


def epoch_figures(name, measured, upstream):
    yield f"{name}, seconds an epoch", measured.epoch_seconds
    yield f"{name}, peak GB", measured.peak_bytes / 1e9
    if measured is not upstream:
        yield f"{name}, speed over upstream's", upstream.epoch_seconds / measured.epoch_seconds


def one_round(options):
    """Named figures from one training of upstream and one of each part."""
    start = ["--weights", options.weights] if options.weights else ["--cfg", f"{options.cfg}.yaml"]
    flags = [*start, "--imgsz", options.imgsz, "--batch-size", options.batch_size, "--epochs", options.epochs]
    data_yaml = yolo_copy(options.data, options.work)
    no_weights = [] if options.weights else ["--weights", ""]
    upstream = upstream_train(options.peers, data_yaml, fresh(options, "upstream"), *flags, *no_weights)
    yield from epoch_figures("upstream", upstream, upstream)
    ours = {}
    for part in options.parts:
        folder = fresh(options, part)
        if part == "ultralytics":
            yield from epoch_figures(part, ultralytics_train(options, data_yaml, folder), upstream)
        elif part == "fixed":
            cost = fixed_cost(options, flags, ours["default"].epoch_seconds)
            yield "fixed cost of a run, seconds", cost
            yield "fixed cost of a run, upstream epochs", cost / upstream.epoch_seconds
        else:
            ours[part] = our_train(options.data, options.work / "storage", folder, *flags, *VARIANTS[part])
            yield from epoch_figures(part, ours[part], upstream)
            yield f"{part}, images a second", images_per_second(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", required=True, metavar="PYTHON")
    parser.add_argument("--work", required=True, type=lambda text: Path(text).resolve())
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--weights", type=lambda text: Path(text).resolve())
    parser.add_argument("--cfg", default="yolov5n", help="Trained from scratch, unless --weights is given")
    parser.add_argument("--imgsz", type=int, default=320)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--parts", nargs="+", choices=[*VARIANTS, "ultralytics", "fixed"], default=["default", "float32"]
    )
    options = parser.parse_args()
    print(hardware())

    # The sides take turns, so that a slow spell of the machine falls on all.
    rounds = [dict(one_round(options)) for _ in range(options.repeats)]
    for figure in rounds[0]:
        print(f"{figure}: {spread([figures[figure] for figures in rounds])}")
    bare, helped = start_seconds(sys.executable, "-c", ""), start_seconds(*OURS, "--help")
    print(f"--help: {helped * 1000:.0f} ms, {helped / bare:.1f} bare starts")


if __name__ == "__main__":
    main()
