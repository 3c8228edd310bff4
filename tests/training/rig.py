"""Plans and data for running the loop in the test's own process."""

import dataclasses

import cv2
import numpy as np
import torch

from yolov5_dist.boxes import Labels
from yolov5_dist.datasets.split import Split
from yolov5_dist.training.data import TrainingData
from yolov5_dist.training.hyperparameters import Hyperparameters
from yolov5_dist.training.plan import Plan
from yolov5_dist.training.ranks import Ranks
from yolov5_dist.training.settings import LoopSettings, TrainSettings

ALONE = Ranks(device=torch.device("cpu"))
TINY_MODEL = """
nc: 2
depth_multiple: 1
width_multiple: 1
anchors: [[12, 12, 20, 14], [24, 24, 36, 36]]
backbone:
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, Conv, [32, 3, 2]]
  - [-1, 1, C3, [32]]
  - [-1, 1, Conv, [32, 3, 2]]
head:
  - [[3, 4], 1, Detect, [nc, anchors]]
"""
COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]


def drawn_split(folder, count, *, class_count=2, boxes=1, seed=0):
    """Coloured rectangles on black, in images of several shapes."""
    random, files, sizes, corners, classes = np.random.default_rng(seed), [], [], [], []
    for _ in range(count):
        width, height = random.choice([48, 64, 80], 2).tolist()
        pixels = np.zeros((height, width, 3), np.uint8)
        for _ in range(boxes):
            left, top = int(random.integers(width - 28)), int(random.integers(height - 28))
            corners.append(
                [left, top, left + int(random.integers(14, 28)), top + int(random.integers(14, 28))]
            )
            classes.append(int(random.integers(class_count)))
            pixels[top : corners[-1][3], left : corners[-1][2]] = COLOURS[classes[-1] % 3]
        sizes.append((width, height))
        files.append(cv2.imencode(".png", pixels[..., ::-1])[1].tobytes())
    folder.mkdir(parents=True, exist_ok=True)
    (shard := folder / f"shard-{seed}").write_bytes(b"".join(files))
    lengths = np.array([len(file) for file in files])
    return Split(
        sources=[f"{number}.png" for number in range(count)],
        hashes=[f"{number:064x}" for number in range(count)],
        sizes=np.array(sizes),
        all_labels=Labels(
            np.float32(corners).reshape(-1, 4), np.int32(classes), np.zeros(len(classes), np.uint8)
        ),
        label_offsets=np.arange(count + 1) * boxes,
        shards=[shard],
        places=np.column_stack([np.zeros(count, int), lengths.cumsum() - lengths, lengths]),
    )


def drawn_data(folder, train=16, val=5, class_count=2, boxes=1):
    names = [f"class {number}" for number in range(class_count)]
    options = {"class_count": class_count, "boxes": boxes}
    return TrainingData(
        None, names, drawn_split(folder, train, **options), drawn_split(folder, val, seed=1, **options)
    )


def plan_in(folder, batch_size=4, **values):
    """Each keyword goes to the settings class that has it."""
    values = {"epochs": 2, "imgsz": 64, "cfg": "tiny", "noautoanchor": True, "noplots": True} | values

    def build(kind):
        names = {field.name for field in dataclasses.fields(kind)}
        return kind(**{name: values.pop(name) for name in names & set(values)})

    hyp, settings, loop = build(Hyperparameters), build(TrainSettings), build(LoopSettings)
    assert not values
    plan = Plan(run_dir=str(folder), dataset="", settings=settings, loop=loop, hyp=hyp, batch_size=batch_size)
    plan.folder.model_yaml.write_bytes(TINY_MODEL.encode())
    return plan
