"""Anchors for 200,000 boxes, against upstream's k-means and evolution. Both are scored on the exact boxes."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from yolov5_dist.boxes import Floats
from yolov5_dist.datasets.anchors import fit_histogram
from yolov5_dist.datasets.histogram import BoxHistogram

IMGSZ, THRESHOLD, BOXES_AN_IMAGE = 640, 4.0, 8
UPSTREAM = """
import json, sys, time, types
import numpy as np
from yolov5.utils.autoanchor import kmean_anchors
sizes = np.load(sys.argv[1]).reshape(-1, 8, 2) / 640
labels = [np.column_stack([np.zeros(8), np.full((8, 2), 0.5), rows]) for rows in sizes]
dataset = types.SimpleNamespace(shapes=np.full((len(sizes), 2), 640.0), labels=labels)
np.random.seed(0)
start = time.perf_counter()
anchors = kmean_anchors(dataset, n=9, img_size=640, thr=4.0, gen=1000, verbose=False)
print(json.dumps([time.perf_counter() - start, anchors.tolist()]))
"""


def drawn_sizes(count: int) -> Floats:
    """Scales spread over seven octaves, with tall, square and wide objects."""
    random = np.random.default_rng(0)
    scale = np.exp(random.normal(np.log(60), 1.0, count))
    aspect = np.exp(random.normal(random.choice([-0.45, 0, 0.3], count), 0.25))
    return np.column_stack([scale * aspect, scale / aspect]).clip(2, IMGSZ)


def fitness(sizes: Floats, anchors: Floats) -> float:
    ratios = sizes[:, None] / anchors.reshape(-1, 2)
    best = np.minimum(ratios, 1 / ratios).min(axis=2).max(axis=1)
    return float((best * (best > 1 / THRESHOLD)).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, metavar="PYTHON", help="an interpreter that has yolov5")
    parser.add_argument("--boxes", type=int, default=200_000)
    options = parser.parse_args()
    sizes = drawn_sizes(options.boxes // BOXES_AN_IMAGE * BOXES_AN_IMAGE)
    start = time.perf_counter()
    histogram = BoxHistogram()
    histogram.add(np.hstack([np.zeros_like(sizes), sizes]), np.full(sizes.shape, IMGSZ))
    ours = fit_histogram(histogram, np.ones((3, 3, 2)), IMGSZ, THRESHOLD, force=True).anchors
    seconds = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder) / "sizes.npy", sizes)
        output = subprocess.check_output([options.peers, "-c", UPSTREAM, "sizes.npy"], cwd=folder)
    their_seconds, theirs = json.loads(output.splitlines()[-1])
    print(f"ours, with the histogram: {seconds:.2f} s, fitness {fitness(sizes, ours):.4f}")
    print(f"upstream: {their_seconds:.2f} s, fitness {fitness(sizes, np.array(theirs)):.4f}")
    print(f"{their_seconds / seconds:.0f}× faster")


if __name__ == "__main__":
    main()
