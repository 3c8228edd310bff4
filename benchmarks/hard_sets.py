"""Three harder datasets for `benchmarks.accuracy`, written to DIR/hard.

python -m benchmarks.hard_sets --work DIR --raccoon SET --bccd SET --cells SET

noisy: raccoons whose box edges are moved at random, with 15% of the boxes left out, in both splits.
rare: BCCD with platelets in only six training images.
crowded: the cells, about 100 to an image.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
import yaml

from benchmarks.processes import yolo_copy
from yolov5_dist.boxes import to_centre_size, to_corners


def read(source, work):
    """The class names, and each image with its rows."""
    description = yolo_copy(source, work)
    names = yaml.safe_load(description.read_bytes())["names"]
    samples = []
    for image in sorted(description.parent.glob("images/*/*"), key=lambda path: path.name):
        text = (description.parent / "labels" / image.parent.name / f"{image.stem}.txt").read_text("utf-8")
        samples.append((image, np.array(text.split(), float).reshape(-1, 5)))
    return names, samples


def in_thirds(samples):
    return {"train": [sample for number, sample in enumerate(samples) if number % 3], "val": samples[::3]}


def write(folder, names, splits):
    for split, samples in splits.items():
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True, exist_ok=True)
        for image, rows in samples:
            shutil.copyfile(image, folder / "images" / split / image.name)
            np.savetxt(folder / "labels" / split / f"{image.stem}.txt", rows, "%d %.5f %.5f %.5f %.5f")
    description = {"train": "images/train", "val": "images/val", "names": names}
    (folder / "data.yaml").write_text(yaml.safe_dump(description), "utf-8")


def mislabelled(rows, random):
    moves = random.normal(0, 0.13, (len(rows), 4)).clip(-0.35, 0.35) * np.tile(rows[:, 3:], 2)
    boxes = to_centre_size((to_corners(rows[:, 1:]) + moves).clip(0, 1))
    return np.column_stack([rows[:, 0], boxes])[random.random(len(rows)) > 0.15]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("work", "raccoon", "bccd", "cells"):
        parser.add_argument(f"--{name}", required=True, type=lambda text: Path(text).resolve())
    options = parser.parse_args()
    folder, random = options.work / "hard", np.random.default_rng(0)

    names, samples = read(options.raccoon, options.work)
    write(folder / "noisy", names, in_thirds([(image, mislabelled(rows, random)) for image, rows in samples]))

    names, samples = read(options.bccd, options.work)
    splits = in_thirds(samples)
    with_platelets = [image for image, rows in splits["train"] if 0 in rows[:, 0]]
    splits["train"] = [sample for sample in splits["train"] if sample[0] not in with_platelets[6:]]
    write(folder / "rare", names, splits)

    names, samples = read(options.cells, options.work)
    write(folder / "crowded", names, in_thirds(samples))


if __name__ == "__main__":
    main()
