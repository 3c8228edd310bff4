"""The pyfunc against `Detector`, and `predict` against a bare loop in one process.

python -m benchmarks.serving --weights yolov5n.pt --images FOLDER_OF_JPEGS [--count 5000]
"""

import argparse
import itertools
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.processes import OURS, hardware, measure
from yolov5_dist import Detector
from yolov5_dist.model.weights import read_weights, serialise_weights
from yolov5_dist.tracking.packaging import save_model
from yolov5_dist.tracking.server import QUIET

BARE_LOOP = """
import pathlib, sys, time, yolov5_dist
detector, images = yolov5_dist.Detector.load(sys.argv[1]), sorted(pathlib.Path(sys.argv[2]).iterdir())
started = time.perf_counter()
detector(images)
print(time.perf_counter() - started)
"""


def seconds(action, images):
    started = time.perf_counter()
    action(images)
    return time.perf_counter() - started


def compare_pyfunc(weights, images, folder):
    os.environ.update(QUIET)
    import mlflow
    import pandas

    save_model(folder / "model", {"weights": weights}, {}, {})
    model, detector = mlflow.pyfunc.load_model(str(folder / "model")), Detector.load(weights)
    for count, repeats in ((1, 150), (32, 9)):
        batch = [path.read_bytes() for path in images[:count]]
        frame = pandas.DataFrame({"image": batch})
        pairs = [(seconds(detector, batch), seconds(model.predict, frame)) for _ in range(repeats)]
        direct, packaged = map(statistics.median, zip(*pairs, strict=True))
        print(
            f"{count} a call: Detector {direct * 1000:.1f} ms, pyfunc {packaged * 1000:.1f} ms "
            f"({packaged / direct - 1:+.1%})"
        )


def compare_predict(weights, images, count, folder):
    (source := folder / "images").mkdir()
    for number, image in zip(range(count), itertools.cycle(images), strict=False):
        (source / f"{number}.jpg").write_bytes(image.read_bytes())
    bare = float(measure([sys.executable, "-c", BARE_LOOP, weights, source]).output)
    whole = measure(
        [*OURS, "predict", "--weights", weights, "--source", source, "--output", folder / "output"]
    ).seconds
    print(
        f"{count} images: the bare loop alone {bare:.1f} s, the whole `predict` process "
        f"{whole:.1f} s ({bare / whole:.0%})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--weights", required=True, type=Path)
    parser.add_argument("--images", required=True, type=Path)
    parser.add_argument("--count", type=int, default=5000)
    options = parser.parse_args()
    print(hardware())
    images = sorted(options.images.glob("*.jpg"))
    with tempfile.TemporaryDirectory() as scratch:
        (weights := Path(scratch) / "best.safetensors").write_bytes(
            serialise_weights(read_weights(options.weights))
        )
        compare_pyfunc(weights, images, Path(scratch))
        if options.count:
            compare_predict(weights, images, options.count, Path(scratch))


if __name__ == "__main__":
    main()
