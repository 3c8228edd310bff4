"""Augmented samples a second on one core at size 640, against both peers' training datasets.

python -m benchmarks.loader --peers PYTHON --work DIR --data SET
"""

import argparse
import itertools
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.processes import PEER_ENVIRONMENT, hardware, our_json, spread, yolo_copy
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.storage import locate
from yolov5_dist.training.batches import Batches
from yolov5_dist.training.hyperparameters import Hyperparameters
from yolov5_dist.training.image_cache import ImageCache, Room
from yolov5_dist.training.ranks import Ranks
from yolov5_dist.training.recent_images import MOSAIC_BATCHES, RecentImages, ring_shape
from yolov5_dist.training.sampling import Sampler
from yolov5_dist.training.schedule import Schedule

SECONDS = 1.5
BATCH = 16
ALONE = Ranks(device=torch.device("cpu"))
TIMING = f"""
import cv2, statistics, time
cv2.setNumThreads(0)
def rate():
    count, started = 0, time.perf_counter()
    while time.perf_counter() - started < {SECONDS}:
        dataset[count % len(dataset)]
        count += 1
    return count / (time.perf_counter() - started)
print(statistics.median(rate() for _ in range(3)))
"""
PEERS = {
    "upstream": """
from yolov5.utils.dataloaders import LoadImagesAndLabels
dataset = LoadImagesAndLabels({images!r}, img_size=640, augment=True, hyp={hyp!r}, cache_images={cache!r})
""",
    "ultralytics": """
from ultralytics.data import YOLODataset
data = dict(names=dict(enumerate(map(str, range(80)))), channels=3)
dataset = YOLODataset({images!r}, imgsz=640, augment=True, cache={cache!r}, data=data)
""",
}


def peer_rate(peers, name, images, cache):
    program = PEERS[name].format(images=str(images), hyp=vars(Hyperparameters()), cache=cache)
    output = subprocess.run(
        [peers, "-c", program + TIMING],
        env=os.environ | PEER_ENVIRONMENT,
        capture_output=True,
        text=True,
        check=True,
    )
    return float(output.stdout.split()[-1])


def our_rate(split, hyp, memory, mode):
    images = ImageCache(split, 640, ALONE, Room(mode, memory), reduced=True)
    schedule = Schedule(hyp=hyp, epochs=10**6, images=len(split), batch_size=BATCH)
    sampler = Sampler(schedule=schedule, sizes=split.sizes, side=640, stride=32, seed=0)
    batches, numbers = (
        Batches(sampler, RecentImages(images, ring_shape(BATCH, 0, ALONE)), None, ALONE),
        itertools.count(),
    )
    for index in range(images.kept):
        images.pixels(index)
    # A run's first batches decode their partners too.
    for _ in range(MOSAIC_BATCHES):
        batches.samples(next(numbers))

    def rate():
        count, started = 0, time.perf_counter()
        while time.perf_counter() - started < SECONDS:
            count += len(batches.samples(next(numbers))[0])
        return count / (time.perf_counter() - started)

    return statistics.median(rate() for _ in range(3))


def one_round(peers, folder, split, memory, mode):
    cache = False if mode == "none" else "ram" if memory else "disk"
    return {name: peer_rate(peers, name, folder / "images/train", cache) for name in PEERS} | {
        "ours, auto": our_rate(split, Hyperparameters(linear_color=True), memory, mode),
        "ours, scratch-low": our_rate(split, Hyperparameters(), memory, mode),
    }


def large_photos(copy, folder):
    """The first images, enlarged to 12 megapixels, with noise to be as hard to decode as photos."""
    if not folder.exists():
        noise = np.random.default_rng(0).integers(0, 8, (3000, 4000, 3), np.uint8)
        for kind in ("images", "labels"):
            (folder / kind / "train").mkdir(parents=True)
        for image in sorted((copy / "images/train").iterdir())[:160]:
            pixels = cv2.add(cv2.resize(cv2.imread(str(image)), (4000, 3000)), noise)
            cv2.imwrite(
                str(folder / f"images/train/{image.stem}.jpg"), pixels, [cv2.IMWRITE_JPEG_QUALITY, 90]
            )
            shutil.copy(copy / f"labels/train/{image.stem}.txt", folder / "labels/train")
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", required=True, metavar="PYTHON")
    parser.add_argument("--work", required=True, type=lambda text: Path(text).resolve())
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(hardware())
    copy = yolo_copy(options.data, options.work).parent
    large = large_photos(copy, options.work / f"{options.data.name}-12mp")
    cv2.setNumThreads(1)
    for case, folder, memory, mode in (
        ("cached", copy, 2**33, "ram"),
        ("encoded", copy, 0, "none"),
        ("12 megapixels", large, 0, "none"),
        ("12 megapixels, no memory to spare", large, 0, "ram"),
    ):
        prepared = our_json("prepare", "--data", folder, "--storage", options.work / "storage")
        split = DatasetVersion.open(locate(prepared["location"])).split("train")
        # The sides take turns, so that a slow spell of the machine falls on all.
        rounds = [one_round(options.peers, folder, split, memory, mode) for _ in range(options.repeats)]
        # The peers' disk cache, which they would find in a later case or run.
        for cached in folder.rglob("*.npy"):
            cached.unlink()
        for name in rounds[0]:
            rate = statistics.median(rates[name] for rates in rounds)
            ratios = [rates[name] / max(rates[peer] for peer in PEERS) for rates in rounds]
            print(f"{case}, {name}: {rate:.0f}, {spread(ratios)}× the best peer", flush=True)


if __name__ == "__main__":
    main()
