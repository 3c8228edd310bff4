"""Every command and Python function as a whole process, on a small and a large dataset.

python -m benchmarks.commands --photos DIR --scratch DIR --weights yolov5n.pt --images 5000

Models train for one epoch at size 128, so that all but the training shows.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.prepare_data import build_source, parser_for
from benchmarks.processes import OURS, hardware, measure

CHAMPION = "models:/timed@champion"


def python(statement):
    return [sys.executable, "-c", f"import pathlib, yolov5_dist\n{statement}"]


def steps(source, storage, weights):
    """In an order in which each finds what it needs."""

    def ours(command, *flags):
        return [*OURS, command, "--storage", storage, *flags]

    photos, data, name = source / "JPEGImages", ["--data", source], ["--model-name", "timed"]
    settings = {"data": source, "weights": weights, "imgsz": 128, "epochs": 1}
    training = [part for key, value in settings.items() for part in (f"--{key}", value)]
    run = ours("run", *training, *name, "--min-map50", 0, "--margin", 1)
    keywords = {key: str(value) for key, value in (settings | {"storage": storage}).items()}
    return {
        "doctor": ours("doctor", *data),
        "prepare": ours("prepare", *data),
        "prepare, unchanged": ours("prepare", *data),
        "train": ours("train", *training),
        "yolov5_dist.train": python(f"yolov5_dist.train(**{keywords})"),
        "run": run,
        "run, against a champion": [*run, "--seed", 1],
        "run, unchanged": run,
        "run --dry-run": [*run, "--dry-run"],
        "val --task all": ours("val", *data, "--weights", CHAMPION, "--task", "all"),
        "detect": ours("detect", "--source", photos, "--weights", CHAMPION),
        "predict": ours("predict", "--source", photos, "--weights", CHAMPION, "--output", storage / "boxes"),
        "Detector": python(
            f"yolov5_dist.Detector.load({CHAMPION!r}, storage={str(storage)!r})"
            f"(sorted(pathlib.Path({str(photos)!r}).iterdir()))"
        ),
        "export": ours("export", "--weights", CHAMPION),
        "model": [*OURS, "model", weights],
        "promote": ours("promote", *name, "--version", 2),
        "rollback": ours("rollback", *name),
        "prune": ours("prune", "--yes"),
    }


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--weights", type=lambda text: Path(text).resolve(), required=True)
    options = parser.parse_args()
    print(hardware())
    for count in (100, options.images):
        source = build_source(options.photos, options.scratch, count)
        with tempfile.TemporaryDirectory(dir=options.scratch) as storage:
            for name, command in steps(source, Path(storage), options.weights).items():
                print(f"{count:,} images, {name}: {measure(command).seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
