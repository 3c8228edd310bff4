"""Accuracy after equal epochs, and the time to reach upstream's. Both sides are scored by our `val`.

    python -m benchmarks.accuracy equal --peers PYTHON --work DIR --weights yolov5n.pt --data SET...
    python -m benchmarks.accuracy equal ... --scratch --hyp scratch-low
    python -m benchmarks.accuracy race ...

PYTHON is an interpreter with `yolov5==7.0.14`. `equal` reuses the finished trainings that it finds in DIR;
`race` repeats them, since it times them.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.processes import hardware, our_json, our_train, spread, upstream_train, yolo_copy

LADDER = (3, 4, 5, 6, 8, 10, 12, 15, 20, 30)


def flags(options, epochs, seed):
    start = ["--cfg", "yolov5n.yaml"] if options.scratch else ["--weights", options.weights.resolve()]
    return [*start, "--imgsz", options.imgsz, "--batch-size", 16, "--epochs", epochs, "--seed", seed]


def folder_for(options, side, source, seed):
    kind = f"{'scratch' if options.scratch else 'tuned'}-{options.imgsz}-{options.epochs}"
    return options.work / side / f"{source.name}-{kind}-{seed}"


def train_upstream(options, source, seed):
    folder = folder_for(options, "upstream", source, seed)
    shutil.rmtree(folder, ignore_errors=True)
    no_weights = ["--weights", ""] * options.scratch
    measured = upstream_train(
        options.peers,
        yolo_copy(source, options.work),
        folder,
        *flags(options, options.epochs, seed),
        *no_weights,
    )
    (folder / "finished").touch()
    return measured


def score(options, source, weights, task="val"):
    place = ["--data", source, "--storage", options.work / "storage", "--task", task]
    return our_json("val", "--weights", weights, "--imgsz", options.imgsz, *place)["metrics"]["map50_95"]


def equal(options, source):
    files = {"upstream": [], "ours": []}
    for seed in range(options.seeds):
        theirs, ours = (folder_for(options, side, source, seed) for side in ("upstream", options.hyp))
        if not (theirs / "finished").exists():
            train_upstream(options, source, seed)
        if not (ours / "result.json").exists():
            our_train(
                source,
                options.work / "storage",
                ours,
                *flags(options, options.epochs, seed),
                "--hyp",
                options.hyp,
            )
        files["upstream"].append(theirs / "weights/best.pt")
        files["ours"].append(ours / "weights/best.safetensors")
    for task in options.splits:
        for side, paths in files.items():
            scores = [score(options, source, path, task) for path in paths]
            print(
                f"{source.name} {task} {side}: mean {np.mean(scores):.3f} of {np.round(scores, 3)}",
                flush=True,
            )


def race(options, source):
    """The sides take turns, a seed at a time, so that a slow spell of the machine falls on both."""
    heats = [heat(options, source, seed) for seed in range(options.seeds)]
    print(
        f"{source.name}, medians: {spread([whole for whole, _ in heats])}× to accuracy, "
        f"{spread([epoch for _, epoch in heats])}× an epoch",
        flush=True,
    )


def heat(options, source, seed):
    """Our speed over upstream's: to its accuracy, which is 0 if no run reaches that, and for an epoch."""
    theirs = train_upstream(options, source, seed)
    target = score(options, source, folder_for(options, "upstream", source, seed) / "weights/best.pt")
    report(f"{source.name}, seed {seed}: upstream", target, theirs)
    for epochs in LADDER:
        # Each try is a whole process on an empty storage, with prepare and MLflow's set-up.
        with tempfile.TemporaryDirectory() as storage:
            ours = our_train(source, storage, Path(storage) / "run", *flags(options, epochs, seed))
            reached = score(options, source, Path(storage) / "run/weights/best.safetensors")
        report(f"  ours, {epochs} epochs:", reached, ours)
        if reached >= target:
            break
    return (reached >= target) * theirs.seconds / ours.seconds, theirs.epoch_seconds / ours.epoch_seconds


def report(name, accuracy, measured):
    print(
        f"{name} {accuracy:.3f} in {measured.seconds:.1f} s, {measured.epoch_seconds:.2f} s an epoch, "
        f"peak {measured.peak_bytes / 1e6:.0f} MB",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["equal", "race"])
    parser.add_argument("--peers", required=True, metavar="PYTHON")
    parser.add_argument("--work", required=True, type=lambda text: Path(text).resolve())
    parser.add_argument("--data", required=True, type=Path, nargs="+")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--scratch", action="store_true")
    parser.add_argument("--hyp", default="auto")
    parser.add_argument("--imgsz", type=int, default=320)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--splits", nargs="+", default=["val", "test"])
    options = parser.parse_args()
    print(hardware())
    for source in options.data:
        {"equal": equal, "race": race}[options.task](options, source)


if __name__ == "__main__":
    main()
